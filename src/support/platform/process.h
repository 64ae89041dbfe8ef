#pragma once

#include "support/error.h"
#include "support/platform/launcher.h"
#include "support/platform/scratch.h"

// The two ways to use another program: run it to its end, or keep it as a Child and exchange messages.
namespace opfit {

class Channel;

struct CommandOptions {
  Path folder;  // where it runs; empty for the current one
  // It gets our standard input and standard error, and so may show progress or ask for a password. Otherwise it gets
  // no input, and its standard error is captured too.
  bool is_interactive = false;
};

struct CommandResult {
  int status = 0;  // 128 + N after signal N, as in a shell
  bool timed_out = false;
  std::string printed;  // the last 16 MB
};

// Runs a program for at most `seconds`, then kills it and the programs that it started. Of an interactive program on a
// terminal, only the program itself is killed. BadInput if it cannot start.
CommandResult run_program(const std::vector<std::string>& words, double seconds, const CommandOptions& options = {});

// A Child ended, or did not answer in time. The message says which, and gives the last line that it printed.
class ChildFailure : public Refusal {
 public:
  using Refusal::Refusal;
};

class Hang : public ChildFailure {
 public:
  using ChildFailure::ChildFailure;
};

// A child process that answers requests over its standard input and output. Its standard error is kept for the message
// of a failure.
class Child {
 public:
  static constexpr double kSecondsToStart = 60;

  // ChildFailure if it cannot start.
  explicit Child(const std::vector<std::string>& words, double seconds = kSecondsToStart);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  void set_time_limit(double seconds);  // for all writes and reads from now on
  void write(std::string_view bytes);
  std::string read(size_t size);
  // Ends the child. Returns `how`, followed by the last line that it printed.
  std::string describe_end(const std::string& how);

 private:
  ExitStatus end();          // closes its input, which asks it to clean up and exit, and kills it if it does not
  [[noreturn]] void fail();  // after its time ran out, or it closed the channel

  OutputLog log_;
  std::unique_ptr<Channel> channel_;
  Process process_;
};

}  // namespace opfit

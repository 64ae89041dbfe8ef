#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdio>

#include "support/error.h"
#include "support/platform/file.h"

namespace opfit {

// A child process that ended, or did not answer in time. The message says how, with the last of what it printed.
class ChildFailure : public Refusal {
 public:
  using Refusal::Refusal;
};

class Hang : public ChildFailure {
 public:
  using ChildFailure::ChildFailure;
};

// A child process, spoken to over its standard input and output. Its standard error is kept for a failure's message.
class Child {
 public:
  explicit Child(const std::vector<std::string>& command);  // ChildFailure if it cannot start
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  void allow(double seconds);  // for the writes and reads from now on
  void write(std::string_view bytes);
  std::string read(size_t size);
  // Ends its input and waits for it. Returns `how` with the last of what it printed.
  std::string epitaph(const std::string& how);

 private:
  void wait_until_ready(int16_t event);
  void reap();  // ends its input, which tells it to clean up and go, and kills it if it does not
  [[noreturn]] void fail(bool timed_out);

  pid_t pid_ = 0;
  int status_ = 0;
  int socket_ = -1;
  std::unique_ptr<FILE, int (*)(FILE*)> log_;
  double seconds_ = 0;
  std::chrono::steady_clock::time_point start_;
};

// A folder that is removed, with all in it, at the end of its life.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace opfit

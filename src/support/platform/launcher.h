#pragma once

#include <chrono>
#include <cstdio>
#include <optional>

#include "support/platform/file.h"

// The one place that starts programs. Code outside this folder uses process.h.
namespace opfit {

struct ExitStatus {
  int code = 0;       // 128 + N after signal N, as in a shell
  std::string crash;  // the signal or the fault that ended it, if one did
};

// A running program with a time limit. It does not outlive this object.
class Process {
 public:
  static constexpr int kInherit = -1;
  static constexpr int kNoInput = -2;

  struct Setup {
    Path folder;  // empty for the current one
    // File descriptors for its standard streams.
    int input = kInherit, output = kInherit, error = kInherit;
    bool has_own_group = false;  // if so, end() also kills the programs that it started
  };

  // Looks words[0] up in PATH. Throws std::system_error if it cannot start.
  Process(const std::vector<std::string>& words, double seconds, const Setup& setup);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { end(); }

  void set_time_limit(double seconds);  // counted from now
  double time_limit() const { return seconds_; }
  bool is_overdue() const;

  // Returns false if the time limit passes before the program exits. `meanwhile` is called as it waits, and may throw.
  bool wait(void (*meanwhile)() = nullptr) const;
  ExitStatus end();  // kills it if it still runs

 private:
  bool has_exited() const;

  intptr_t id_ = 0;
  intptr_t group_ = 0;  // what end() kills with it: a process group, a job on Windows, or 0
  std::optional<ExitStatus> status_;
  double seconds_ = 0;
  std::chrono::steady_clock::time_point start_;
};

// A temporary file for what a program prints. Unlike a pipe, it never fills up and blocks the program.
class OutputLog {
 public:
  OutputLog();  // throws std::system_error

  int descriptor() const;
  std::string tail(size_t most_bytes) const;  // once the program has ended; CRLF becomes LF

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
};

// Continues this process as another program. Throws std::system_error if that cannot start.
[[noreturn]] void replace_process(const std::vector<std::string>& words);

}  // namespace opfit

#pragma once

#include "runtime/registry.h"
#include "support/platform/process.h"

namespace opfit {

// A Python that runs python/opfit/runner. server.py there describes the messages. Any call may throw ChildFailure.
class Runner {
 public:
  // Neither of these two waits for Python to start. `is_isolated` leaves out PYTHONPATH and the user's own packages.
  static std::unique_ptr<Runner> here(const std::string& python, bool is_isolated);
  // `via` is a shell command that runs its arguments elsewhere.
  static std::unique_ptr<Runner> elsewhere(const std::string& via);

  explicit Runner(const Strings& words, std::unique_ptr<ScratchFolder> scratch = nullptr)
      : scratch_(std::move(scratch)), child_(words) {}

  void await_start();  // comes before the first reply
  void send(const std::vector<std::string_view>& request, double seconds);
  Strings receive();  // within the time limit of the request
  std::string describe_end(const std::string& how) { return child_.describe_end(how); }

 private:
  friend class EarlyRunner;

  void send_modules();
  void write_part(std::string_view part);
  void write_length(uint64_t length);
  uint64_t read_length();

  std::unique_ptr<ScratchFolder> scratch_;  // outlives the child, which keeps its files there
  Child child_;
  bool has_modules_ = false;
};

// Starts the usual Python and has it import these runtimes, while the caller goes on with other work. For as long as
// this lives, the first RuntimeProcess of the same thread that needs that Python gets this one.
class EarlyRunner {
 public:
  explicit EarlyRunner(const std::vector<Runtime>& runtimes);
  EarlyRunner(const EarlyRunner&) = delete;
  EarlyRunner& operator=(const EarlyRunner&) = delete;
  ~EarlyRunner();

  // Null if there is none, or if it has failed: a new runner will then show which runtime is at fault.
  static std::unique_ptr<Runner> take(double seconds);

 private:
  std::unique_ptr<Runner> runner_;
  EarlyRunner* outer_;
};

}  // namespace opfit

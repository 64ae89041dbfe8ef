#include "runtime/runner.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/python.h"
#include "support/platform/system.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr std::pair<std::string_view, const char*> kModules[] = {
#include "embedded/runner.inc"
};
constexpr std::string_view kBootstrap = "bootstrap.py";
constexpr std::string_view kReady = "\nopfit runner 2\n";

thread_local EarlyRunner* early_runner = nullptr;

Strings bootstrap_command(const std::string& python, bool is_isolated) {
  const auto* bootstrap = std::ranges::find(kModules, kBootstrap, [](const auto& module) { return module.first; });
  return python_command(python, is_isolated, bootstrap->second);
}

}  // namespace

std::unique_ptr<Runner> Runner::here(const std::string& python, bool is_isolated) {
  Strings words = bootstrap_command(python, is_isolated);
  if (system_name() != "Windows") return std::make_unique<Runner>(words);
  // Without fork, the runner has no second process to clean up after a crash.
  auto scratch = std::make_unique<ScratchFolder>();
  words.push_back(scratch->path().string());
  return std::make_unique<Runner>(words, std::move(scratch));
}

// Some commands hand their arguments to a shell and some do not, so the far side gets the plain word "sh".
std::unique_ptr<Runner> Runner::elsewhere(const std::string& via) {
  auto runner = std::make_unique<Runner>(shell_command(via + " sh"));
  const Strings words = bootstrap_command("", false);
  runner->child_.write(fmt::format("exec \"${{OPFIT_PYTHON:-python3}}\" {}\n",
                                   shell_line(Shell::posix, {words.begin() + 1, words.end()})));
  return runner;
}

// A shell may read ahead, so nothing more is sent until Python has taken its place.
void Runner::await_start() {
  for (std::string seen; !seen.ends_with(kReady);) seen += child_.read(1);  // past any greeting
  if (!has_modules_) send_modules();
}

void Runner::send_modules() {
  std::string files;
  for (const auto& [name, text] : kModules) {
    if (name != kBootstrap) files += fmt::format("{0}{2}{1}{2}", name, text, '\0');
  }
  write_part(files);
  has_modules_ = true;
}

void Runner::send(const std::vector<std::string_view>& request, double seconds) {
  child_.set_time_limit(seconds);
  write_length(request.size());
  for (const std::string_view part : request) write_part(part);
}

Strings Runner::receive() {
  Strings reply;
  for (uint64_t count = read_length(); count > 0; --count) reply.push_back(child_.read(read_length()));
  return reply;
}

void Runner::write_part(std::string_view part) {
  write_length(part.size());
  child_.write(part);
}

void Runner::write_length(uint64_t length) { child_.write({reinterpret_cast<const char*>(&length), sizeof length}); }

uint64_t Runner::read_length() {
  uint64_t length = 0;
  std::memcpy(&length, child_.read(sizeof length).data(), sizeof length);
  return length;
}

EarlyRunner::EarlyRunner(const std::vector<Runtime>& runtimes) : outer_(early_runner) {
  std::vector<std::string_view> request = {"prepare"};
  for (const Runtime& runtime : runtimes) {
    if (runtime.definition().is_in_python() && !runtime.definition().compiler) request.emplace_back(runtime.name);
  }
  try {
    if (request.size() > 1) {
      runner_ = Runner::here(find_python(), false);
      runner_->send_modules();
      runner_->send(request, Child::kSecondsToStart);
    }
  } catch (const ChildFailure&) {
    runner_.reset();
  }
  early_runner = this;
}

EarlyRunner::~EarlyRunner() { early_runner = outer_; }

std::unique_ptr<Runner> EarlyRunner::take(double seconds) try {
  if (early_runner == nullptr || !early_runner->runner_) return nullptr;
  std::unique_ptr<Runner> runner = std::move(early_runner->runner_);
  runner->child_.set_time_limit(std::min(seconds, Child::kSecondsToStart));
  runner->await_start();
  return runner->receive() == Strings{"ok"} ? std::move(runner) : nullptr;
} catch (const ChildFailure&) {
  return nullptr;
}

}  // namespace opfit

#include "support/platform/process.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "support/interrupt.h"
#include "support/platform/channel.h"
#include "support/platform/system.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr size_t kMostPrinted = 16 << 20;
constexpr size_t kMostQuoted = 400;
constexpr size_t kMostAtOnce = 1 << 20;
constexpr double kSecondsToExit = 5;

}  // namespace

CommandResult run_program(const std::vector<std::string>& words, double seconds, const CommandOptions& options) try {
  const OutputLog log;
  // Only the foreground process group may read from a terminal.
  const bool needs_terminal = options.is_interactive && is_stdin_a_terminal();
  Process process(words, seconds,
                  {.folder = options.folder,
                   .input = options.is_interactive ? Process::kInherit : Process::kNoInput,
                   .output = log.descriptor(),
                   .error = options.is_interactive ? Process::kInherit : log.descriptor(),
                   .has_own_group = !needs_terminal});
  const bool is_in_time = process.wait(poll_interrupt);
  const ExitStatus status = process.end();
  std::string printed = log.tail(kMostPrinted);
  std::ranges::replace(printed, '\0', ' ');
  return {status.code, !is_in_time, std::move(printed)};
} catch (const std::system_error& error) {
  bad_input("cannot start {}: {}", words.front(), error.code().message());
}

// It stays in our process group, so that ssh can ask for a password on the terminal.
Child::Child(const std::vector<std::string>& words, double seconds) try
    : channel_(std::make_unique<Channel>()),
      process_(words, seconds,
               {.input = channel_->their_input(), .output = channel_->their_output(), .error = log_.descriptor()}) {
  channel_->close_theirs();
} catch (const std::system_error& error) {
  throw ChildFailure("could not start: " + error.code().message());
}

Child::~Child() { end(); }

void Child::set_time_limit(double seconds) { process_.set_time_limit(seconds); }

void Child::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t sent = channel_->send(bytes, process_);
    if (sent == 0) fail();
    bytes.remove_prefix(sent);
  }
}

std::string Child::read(size_t size) {
  std::string bytes;
  for (size_t done = 0; done < size;) {
    bytes.resize(std::max(bytes.size(), done + std::min(size - done, kMostAtOnce)));
    const size_t received = channel_->receive(std::span(bytes).subspan(done), process_);
    if (received == 0) fail();
    done += received;
  }
  return bytes;
}

ExitStatus Child::end() {
  channel_->shut_down();
  process_.set_time_limit(kSecondsToExit);
  process_.wait();
  return process_.end();
}

std::string Child::describe_end(const std::string& how) {
  end();
  const std::string tail = log_.tail(kMostQuoted);
  const std::string_view lines = trimmed(tail);
  const std::string_view last_line = lines.substr(lines.rfind('\n') + 1);
  return last_line.empty() ? how : fmt::format("{}; it last printed: {}", how, last_line);
}

void Child::fail() {
  const bool is_overdue = process_.is_overdue();
  const double seconds = process_.time_limit();
  const ExitStatus status = end();
  if (is_overdue) throw Hang(fmt::format("gave no answer in {:g} s (--timeout sets the limit)", seconds));
  throw ChildFailure(describe_end(status.crash.empty() ? fmt::format("ended with status {}", status.code)
                                                       : fmt::format("crashed ({})", status.crash)));
}

}  // namespace opfit

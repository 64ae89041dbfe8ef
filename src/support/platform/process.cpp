#include "support/platform/process.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "support/interrupt.h"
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
  const bool needs_terminal = options.is_interactive && isatty(STDIN_FILENO) != 0;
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
  return {status.signal != 0 ? 128 + status.signal : status.code, !is_in_time, std::move(printed)};
} catch (const std::system_error& error) {
  bad_input("cannot start {}: {}", words.front(), error.code().message());
}

std::vector<std::string> shell_command(const std::string& text) { return {"/bin/sh", "-c", text}; }

// A pair of sockets, since writing to a pipe whose reader has died would raise SIGPIPE.
class Child::Channel {
 public:
  Channel() {
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends_.data()) != 0) {
      throw std::system_error(errno, std::generic_category());
    }
  }
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() {
    close(ours());
    close_theirs();
  }

  int ours() const { return ends_[0]; }
  int theirs() const { return ends_[1]; }
  void close_theirs() {
    if (theirs() >= 0) close(std::exchange(ends_[1], -1));
  }

 private:
  std::array<int, 2> ends_{};
};

// It stays in our process group, so that ssh can ask for a password on the terminal.
Child::Child(const std::vector<std::string>& words, double seconds) try
    : channel_(std::make_unique<Channel>()),
      process_(words, seconds,
               {.input = channel_->theirs(), .output = channel_->theirs(), .error = log_.descriptor()}) {
  channel_->close_theirs();
} catch (const std::system_error& error) {
  throw ChildFailure("could not start: " + error.code().message());
}

Child::~Child() { end(); }

void Child::set_time_limit(double seconds) { process_.set_time_limit(seconds); }

void Child::write(std::string_view bytes) {
  while (!bytes.empty()) {
    wait_until_ready(POLLOUT);
    const ssize_t sent = send(channel_->ours(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) fail_as_ended();
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

std::string Child::read(size_t size) {
  std::string bytes;
  for (size_t done = 0; done < size;) {
    bytes.resize(std::max(bytes.size(), done + std::min(size - done, kMostAtOnce)));
    wait_until_ready(POLLIN);
    const ssize_t received = recv(channel_->ours(), &bytes[done], bytes.size() - done, MSG_DONTWAIT);
    if (received == 0 || (received < 0 && errno != EAGAIN && errno != EINTR)) fail_as_ended();
    done += std::max<ssize_t>(received, 0);
  }
  return bytes;
}

void Child::wait_until_ready(int16_t event) {
  pollfd request{channel_->ours(), event, 0};
  do {
    poll_interrupt();
    if (process_.is_overdue()) {
      const double seconds = process_.time_limit();
      end();
      throw Hang(fmt::format("gave no answer in {:g} s (--timeout sets the limit)", seconds));
    }
  } while (poll(&request, 1, 100) <= 0);
}

ExitStatus Child::end() {
  shutdown(channel_->ours(), SHUT_RDWR);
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

void Child::fail_as_ended() {
  const ExitStatus status = end();
  throw ChildFailure(describe_end(status.signal != 0 ? fmt::format("crashed ({})", strsignal(status.signal))
                                                     : fmt::format("ended with status {}", status.code)));
}

}  // namespace opfit

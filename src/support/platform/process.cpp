#include "support/platform/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "support/interrupt.h"
#include "support/platform/scratch.h"
#include "support/words.h"

namespace opfit {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr size_t kMostAtOnce = 1 << 20;
constexpr auto kPatience = 5s;

std::string last_line(FILE* log) {
  constexpr off_t kTail = 400;
  std::string text(kTail, '\0');
  const off_t size = lseek(fileno(log), 0, SEEK_END);
  text.resize(std::max<ssize_t>(0, pread(fileno(log), text.data(), kTail, std::max<off_t>(0, size - kTail))));
  const std::string_view lines = trimmed(text);
  return std::string(lines.substr(lines.rfind('\n') + 1));
}

}  // namespace

Child::Child(const std::vector<std::string>& command) : log_(std::tmpfile(), std::fclose) {
  int ends[2];
  if (!log_ || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    throw ChildFailure(fmt::format("could not start: {}", std::strerror(errno)));
  }
  fcntl(fileno(log_.get()), F_SETFD, FD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(log_.get()), STDERR_FILENO);
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  const int error = posix_spawnp(&pid_, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) {
    close(ends[0]);
    throw ChildFailure(fmt::format("could not start: {}", std::strerror(error)));
  }
  socket_ = ends[0];
}

Child::~Child() {
  reap();
  close(socket_);
}

void Child::allow(double seconds) {
  seconds_ = seconds;
  start_ = Clock::now();
}

void Child::write(std::string_view bytes) {
  while (!bytes.empty()) {
    wait_until_ready(POLLOUT);
    const ssize_t sent = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) fail(false);
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

std::string Child::read(size_t size) {
  std::string bytes;
  for (size_t done = 0; done < size;) {
    bytes.resize(std::max(bytes.size(), done + std::min(size - done, kMostAtOnce)));
    wait_until_ready(POLLIN);
    const ssize_t received = recv(socket_, &bytes[done], bytes.size() - done, MSG_DONTWAIT);
    if (received == 0 || (received < 0 && errno != EAGAIN && errno != EINTR)) fail(false);
    done += std::max<ssize_t>(received, 0);
  }
  return bytes;
}

void Child::wait_until_ready(int16_t event) {
  pollfd request{socket_, event, 0};
  do {
    poll_interrupt();
    if (std::chrono::duration<double>(Clock::now() - start_).count() > seconds_) fail(true);
  } while (poll(&request, 1, 100) <= 0);
}

void Child::reap() {
  if (pid_ == 0) return;
  shutdown(socket_, SHUT_RDWR);
  const auto deadline = Clock::now() + kPatience;
  while (waitpid(pid_, &status_, WNOHANG) == 0) {
    if (Clock::now() >= deadline) kill(pid_, SIGKILL);
    std::this_thread::sleep_for(2ms);
  }
  pid_ = 0;
}

std::string Child::epitaph(const std::string& how) {
  reap();
  const std::string said = last_line(log_.get());
  return said.empty() ? how : fmt::format("{}; it last printed: {}", how, said);
}

void Child::fail(bool timed_out) {
  reap();
  if (timed_out) throw Hang(fmt::format("gave no answer in {:g} s (--timeout sets the limit)", seconds_));
  throw ChildFailure(epitaph(WIFSIGNALED(status_) ? fmt::format("crashed ({})", strsignal(WTERMSIG(status_)))
                                                  : fmt::format("ended with status {}", WEXITSTATUS(status_))));
}

ScratchFolder::ScratchFolder() {
  std::string pattern = (std::filesystem::temp_directory_path() / kScratchPrefix).string() + "XXXXXX";
  if (!mkdtemp(pattern.data())) bad_input("cannot make {}: {}", pattern, std::strerror(errno));
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace opfit

#include "support/platform/isolated.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "support/error.h"
#include "support/platform/posix/socket_pair.h"

namespace opfit {
namespace {

// Ends the result. The exit status cannot say that it is whole, since a host program may reap its children itself.
constexpr std::array<uint8_t, 8> kEndMark{0xFF, 'r', 'e', 's', 'u', 'l', 't', 0xFF};

[[noreturn]] void be_child(const IsolatedWork& work, Bytes input, int cpu_seconds, int pipe) {
  // The parent's handlers would remove its staged files, or report a crash that is expected here.
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGSEGV, SIGBUS, SIGABRT, SIGFPE}) std::signal(number, SIG_DFL);
  const rlimit time{static_cast<rlim_t>(cpu_seconds), static_cast<rlim_t>(cpu_seconds)};
  const rlimit no_core{};
  setrlimit(RLIMIT_CPU, &time);
  setrlimit(RLIMIT_CORE, &no_core);
  if (pipe != STDERR_FILENO) dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  try {
    std::vector<uint8_t> result = work.run(input);
    result.insert(result.end(), kEndMark.begin(), kEndMark.end());
    for (size_t sent = 0; sent < result.size();) {
      const ssize_t count = write(pipe, &result[sent], result.size() - sent);
      if (count < 0 && errno != EINTR) _exit(1);
      if (count > 0) sent += count;
    }
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

std::vector<uint8_t> read_to_end(int pipe) {
  std::vector<uint8_t> all;
  std::array<uint8_t, 1 << 16> block{};
  for (;;) {
    const ssize_t count = read(pipe, block.data(), block.size());
    if (count > 0) all.insert(all.end(), block.begin(), block.begin() + count);
    if (count == 0 || (count < 0 && errno != EINTR)) return all;
  }
}

}  // namespace

std::optional<std::vector<uint8_t>> run_isolated(const IsolatedWork& work, Bytes input, int cpu_seconds) {
  std::array<int, 2> ends{};
  if (!make_socket_pair(ends)) bad_input("cannot start a process: {}", std::strerror(errno));
  const pid_t child = fork();
  const int fork_error = errno;
  if (child == 0) {
    close(ends[0]);
    be_child(work, input, cpu_seconds, ends[1]);
  }
  close(ends[1]);
  std::vector<uint8_t> result = read_to_end(ends[0]);
  close(ends[0]);
  if (child < 0) bad_input("cannot start a process: {}", std::strerror(fork_error));
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  if (result.size() < kEndMark.size() || !std::equal(kEndMark.rbegin(), kEndMark.rend(), result.rbegin())) {
    return std::nullopt;
  }
  result.resize(result.size() - kEndMark.size());
  return result;
}

}  // namespace opfit

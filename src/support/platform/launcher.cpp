#include "support/platform/launcher.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>

namespace opfit {
namespace {

using Clock = std::chrono::steady_clock;

std::vector<char*> argv_of(const std::vector<std::string>& words) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  return argv;
}

void redirect(posix_spawn_file_actions_t& actions, int stream, int descriptor) {
  if (descriptor == Process::kNoInput) {
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDONLY, 0);
  } else if (descriptor != Process::kInherit) {
    posix_spawn_file_actions_adddup2(&actions, descriptor, stream);
  }
}

}  // namespace

Process::Process(const std::vector<std::string>& words, double seconds, const Setup& setup)
    : has_own_group_(setup.has_own_group) {
  const std::vector<char*> argv = argv_of(words);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  redirect(actions, STDIN_FILENO, setup.input);
  redirect(actions, STDOUT_FILENO, setup.output);
  redirect(actions, STDERR_FILENO, setup.error);
  if (!setup.folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, setup.folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (has_own_group_) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  const int error = posix_spawnp(&id_, words.front().c_str(), &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category());
  set_time_limit(seconds);
}

void Process::set_time_limit(double seconds) {
  seconds_ = seconds;
  start_ = Clock::now();
}

bool Process::is_overdue() const { return std::chrono::duration<double>(Clock::now() - start_).count() > seconds_; }

// Does not reap the process, so that its id cannot be given to another before end() has used it.
bool Process::has_exited() const {
  siginfo_t exited{};
  return status_ || waitid(P_PID, id_, &exited, WEXITED | WNOHANG | WNOWAIT) != 0 || exited.si_pid != 0;
}

bool Process::wait(void (*meanwhile)()) const {
  while (!has_exited()) {
    if (is_overdue()) return false;
    if (meanwhile != nullptr) meanwhile();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

ExitStatus Process::end() {
  if (status_) return *status_;
  if (has_own_group_) kill(-id_, SIGKILL);
  if (!has_exited()) kill(id_, SIGKILL);
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  return status_.emplace(WIFSIGNALED(status) ? ExitStatus{.signal = WTERMSIG(status)}
                                             : ExitStatus{.code = WEXITSTATUS(status)});
}

OutputLog::OutputLog() : file_(std::tmpfile(), std::fclose) {
  if (!file_) throw std::system_error(errno, std::generic_category());
  fcntl(descriptor(), F_SETFD, FD_CLOEXEC);
}

int OutputLog::descriptor() const { return fileno(file_.get()); }

std::string OutputLog::tail(size_t most_bytes) const {
  const off_t size = std::max<off_t>(0, lseek(descriptor(), 0, SEEK_END));
  const off_t kept = std::min(size, static_cast<off_t>(most_bytes));
  std::string text(kept, '\0');
  text.resize(std::max<ssize_t>(0, pread(descriptor(), text.data(), kept, size - kept)));
  return text;
}

void replace_process(const std::vector<std::string>& words) {
  const std::vector<char*> argv = argv_of(words);
  execvp(words.front().c_str(), argv.data());
  throw std::system_error(errno, std::generic_category());
}

}  // namespace opfit

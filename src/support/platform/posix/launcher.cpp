#include "support/platform/launcher.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#ifdef __APPLE__
#include <crt_externs.h>
#endif

namespace opfit {
namespace {

char** environment() {
#ifdef __APPLE__
  return *_NSGetEnviron();  // a shared library cannot name `environ` there
#else
  return environ;
#endif
}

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

// glibc 2.28, the oldest that a release runs on, lacks this action. There a shell changes the folder.
void start_in(const Path& folder, posix_spawn_file_actions_t& actions, std::vector<std::string>& words) {
  using AddChdir = int (*)(posix_spawn_file_actions_t*, const char*);
  if (const auto add = reinterpret_cast<AddChdir>(dlsym(RTLD_DEFAULT, "posix_spawn_file_actions_addchdir_np"))) {
    add(&actions, folder.c_str());
  } else {
    words.insert(words.begin(), {"/bin/sh", "-c", R"(cd -P -- "$0" && exec "$@")", folder.string()});
  }
}

}  // namespace

Process::Process(const std::vector<std::string>& words, double seconds, const Setup& setup) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  redirect(actions, STDIN_FILENO, setup.input);
  redirect(actions, STDOUT_FILENO, setup.output);
  redirect(actions, STDERR_FILENO, setup.error);
  std::vector<std::string> command = words;
  if (!setup.folder.empty()) start_in(setup.folder, actions, command);
  const std::vector<char*> argv = argv_of(command);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (setup.has_own_group) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  pid_t id = 0;
  const int error = posix_spawnp(&id, argv.front(), &actions, &attributes, argv.data(), environment());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category());
  id_ = id;
  group_ = setup.has_own_group ? id : 0;
  set_time_limit(seconds);
}

// Does not reap the process, so that its id cannot be given to another before end() has used it.
bool Process::has_exited() const {
  siginfo_t exited{};
  return status_ || waitid(P_PID, static_cast<id_t>(id_), &exited, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         exited.si_pid != 0;
}

ExitStatus Process::end() {
  if (status_) return *status_;
  const auto id = static_cast<pid_t>(id_);
  if (group_ != 0) kill(-id, SIGKILL);
  if (!has_exited()) kill(id, SIGKILL);
  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  return status_.emplace(WIFSIGNALED(status) ? ExitStatus{128 + WTERMSIG(status), strsignal(WTERMSIG(status))}
                                             : ExitStatus{.code = WEXITSTATUS(status)});
}

OutputLog::OutputLog() : file_(std::tmpfile(), std::fclose) {
  if (!file_) throw std::system_error(errno, std::generic_category());
  fcntl(descriptor(), F_SETFD, FD_CLOEXEC);
}

int OutputLog::descriptor() const { return fileno(file_.get()); }

void replace_process(const std::vector<std::string>& words) {
  const std::vector<char*> argv = argv_of(words);
  execvp(words.front().c_str(), argv.data());
  throw std::system_error(errno, std::generic_category());
}

}  // namespace opfit

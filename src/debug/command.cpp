#include "debug/command.h"

#include <fcntl.h>
#include <regex.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "support/error.h"
#include "support/interrupt.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr off_t kMostPrinted = 16 << 20;

// In a process group of its own, so that all of it can be ended.
pid_t start(Strings words, const Path& folder, int log) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) bad_input("cannot start {}: {}", words[0], std::strerror(error));
  return pid;
}

// Leaves it to be reaped, so that its id is not given out again meanwhile.
bool ends_within(pid_t pid, double seconds) {
  using Clock = std::chrono::steady_clock;
  for (const auto begun = Clock::now(); std::chrono::duration<double>(Clock::now() - begun).count() < seconds;) {
    siginfo_t ended{};
    if (waitid(P_PID, pid, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0) return true;
    poll_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

// Returns its status.
int end_group(pid_t pid) {
  kill(-pid, SIGKILL);
  int status = 0;
  waitpid(pid, &status, 0);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

std::string end_of(int log) {
  const off_t size = std::max<off_t>(0, lseek(log, 0, SEEK_END));
  const off_t kept = std::min(size, kMostPrinted);
  std::string text(kept, '\0');
  text.resize(std::max<ssize_t>(0, pread(log, text.data(), kept, size - kept)));
  std::replace(text.begin(), text.end(), '\0', ' ');
  return text;
}

}  // namespace

ModelCommand::ModelCommand(Strings words, double seconds) : words_(std::move(words)), seconds_(seconds) {
  Strings quoted;
  for (const std::string& word : words_) quoted.push_back(word == "{}" ? word : shell_word(word));
  text_ = join(quoted, " ");
  if (text_.find("{}") == std::string::npos) bad_input("the command needs {{}} where the model's path goes");
  if (!(seconds > 0)) bad_input("--timeout takes a number of seconds above 0");

  // It runs elsewhere, so the files that it names here get their full paths. A bare program is looked up in PATH.
  for (std::string& word : words_) {
    std::error_code ignored;
    const bool is_bare_program = &word == words_.data() && word.find('/') == std::string::npos;
    if (!is_bare_program && std::filesystem::is_regular_file(word, ignored)) word = std::filesystem::absolute(word);
  }
}

CommandResult ModelCommand::run(const Path& model) const {
  const Path path = std::filesystem::absolute(model);
  Strings words = words_;
  for (std::string& word : words) {
    for (size_t at = 0; (at = word.find("{}", at)) != std::string::npos; at += path.native().size()) {
      word.replace(at, 2, path.native());
    }
  }
  const std::unique_ptr<FILE, int (*)(FILE*)> log(std::tmpfile(), std::fclose);
  if (!log) bad_input("cannot make a temporary file: {}", std::strerror(errno));

  const pid_t pid = start(std::move(words), path.parent_path(), fileno(log.get()));
  try {
    const bool ended = ends_within(pid, seconds_);
    return {end_group(pid), !ended, end_of(fileno(log.get()))};
  } catch (const Interrupted&) {
    end_group(pid);
    throw;
  }
}

struct Pattern::Compiled : regex_t {};

Pattern::Pattern(const std::string& expression) {
  auto compiled = std::make_unique<Compiled>();
  if (const int error = regcomp(compiled.get(), expression.c_str(), REG_EXTENDED | REG_NOSUB | REG_NEWLINE)) {
    std::string cause(200, '\0');
    regerror(error, compiled.get(), cause.data(), cause.size());
    bad_input("\"{}\" is not a regular expression: {}", expression, cause.c_str());
  }
  compiled_.reset(compiled.release(), [](Compiled* done) {
    regfree(done);
    delete done;
  });
}

bool Pattern::is_in(const std::string& text) const {
  return regexec(compiled_.get(), text.c_str(), 0, nullptr, 0) == 0;
}

}  // namespace opfit

#include "support/platform/system.h"

#include <poll.h>
#include <unistd.h>

#include <cstdlib>

#include "support/interrupt.h"

namespace opfit {

bool is_stderr_a_terminal() { return isatty(STDERR_FILENO) != 0; }

void write_text(std::FILE* stream, std::string_view text) { std::fwrite(text.data(), 1, text.size(), stream); }

bool is_stdin_a_terminal() { return isatty(STDIN_FILENO) != 0; }

std::string read_typed_line() {
  std::string line;
  pollfd request{STDIN_FILENO, POLLIN, 0};
  for (char letter = 0;; line += letter) {
    while (poll(&request, 1, 100) <= 0) poll_interrupt();
    if (read(STDIN_FILENO, &letter, 1) != 1 || letter == '\n') return line;
  }
}

Path user_data_folder() {
  if (Path data = environment_variable("XDG_DATA_HOME"); data.is_absolute()) return data;
  const Path home = environment_variable("HOME");
  return home.empty() ? Path() : home / ".local/share";
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void set_environment(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

void prepend_to_search_path(const char* name, const Path& folder) {
  const std::string others = environment_variable(name);
  set_environment(name, others.empty() ? folder.string() : folder.string() + ":" + others);
}

std::string default_python() { return "python3"; }

Path python_in(const Path& environment) { return environment / "bin/python"; }

Shell users_shell() { return Shell::posix; }

Shell system_shell() { return Shell::posix; }

std::vector<std::string> shell_command(const std::string& text) { return {"/bin/sh", "-c", text}; }

}  // namespace opfit

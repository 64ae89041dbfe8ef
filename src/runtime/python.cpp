#include "runtime/python.h"

#include "support/platform/process.h"
#include "support/platform/system.h"
#include "support/words.h"

namespace opfit {
namespace {

// `python -c` would import from the current folder, which may hold anything.
constexpr const char* kStarter = "import sys; sys.path[:] = filter(None, sys.path); exec(sys.argv.pop(1))";

std::string preferred;

}  // namespace

std::string find_python() {
  if (std::string chosen = environment_variable("OPFIT_PYTHON"); !chosen.empty()) return chosen;
  if (!preferred.empty()) return preferred;
  std::error_code ignored;
  const Path program = program_path();
  const Path beside = python_in(program.parent_path().parent_path() / ".venv");
  return !program.empty() && std::filesystem::exists(beside, ignored) ? beside.string() : default_python();
}

void prefer_python(const std::string& program) { preferred = program; }

Strings python_command(const std::string& python, bool is_isolated, const std::string& script) {
  return is_isolated ? Strings{python, "-I", "-c", kStarter, script} : Strings{python, "-c", kStarter, script};
}

std::string failure_of(const CommandResult& done) {
  constexpr size_t kMostQuoted = 1000;
  if (done.timed_out) return "it did not end in time";
  std::string_view lines = trimmed(done.printed);
  if (lines.size() > kMostQuoted) {
    lines.remove_prefix(lines.size() - kMostQuoted);
    lines.remove_prefix(lines.find('\n') + 1);
  }
  return lines.empty() ? fmt::format("it ended with status {}", done.status) : std::string(lines);
}

}  // namespace opfit

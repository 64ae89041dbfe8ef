#include "runtime/python.h"

#include <cstdlib>

#include "support/platform/system.h"

namespace opfit {
namespace {

std::string preferred;

}  // namespace

std::string find_python() {
  if (const char* chosen = std::getenv("OPFIT_PYTHON"); chosen && *chosen) return chosen;
  if (!preferred.empty()) return preferred;
  std::error_code ignored;
  const Path program = program_path();
  const Path beside = program.parent_path().parent_path() / ".venv/bin/python";
  return !program.empty() && std::filesystem::exists(beside, ignored) ? beside.string() : "python3";
}

void prefer_python(const std::string& program) { preferred = program; }

}  // namespace opfit

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "cli/commands.h"
#include "opfit/embedding.h"
#include "opfit/error.h"
#include "support/text.h"

// The commands that are written in Python.
namespace opfit::cli {
namespace {

namespace fs = std::filesystem;

// `python -c` would import from the current folder, which may hold anything.
constexpr const char* kStarter = R"(import sys
sys.path[:] = filter(None, sys.path)
try:
    from opfit.__main__ import main
except ImportError as error:
    print(f"error: `opfit {sys.argv[1]}` needs the Python package opfit[eval] in {sys.executable} ({error});",
          "OPFIT_PYTHON names another Python", file=sys.stderr)
    sys.exit(2)
sys.exit(main()))";

[[noreturn]] void hand_over(const std::vector<std::string>& arguments) {
  std::error_code ignored;
  const fs::path program = fs::read_symlink("/proc/self/exe", ignored);
  setenv("OPFIT_PROGRAM", program.c_str(), 1);
  const fs::path checkout = program.parent_path().parent_path() / "python";
  if (fs::exists(checkout / "opfit/__main__.py", ignored)) {
    const char* others = std::getenv("PYTHONPATH");
    setenv("PYTHONPATH", (checkout.string() + (others && *others ? std::string(":") + others : "")).c_str(), 1);
  }

  const std::string interpreter = python();
  std::vector<const char*> words = {interpreter.c_str(), "-c", kStarter};
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  words.push_back(nullptr);
  execvp(words[0], const_cast<char* const*>(words.data()));
  throw Error(Error::Cause::bad_input,
              fmt::format("cannot start {}: {}; OPFIT_PYTHON names another Python", interpreter, std::strerror(errno)));
}

}  // namespace

Command eval_command() {
  return {.name = "eval",
          .summary = "Measure accuracy on a data set, with the flags of accuracy_check",
          .hand_over = hand_over};
}

Command zoo_command() {
  return {
      .name = "zoo", .summary = "Download, convert and quantize the models of Open Model Zoo", .hand_over = hand_over};
}

}  // namespace opfit::cli

#include <system_error>

#include "cli/commands.h"
#include "opfit/embedding.h"
#include "opfit/error.h"
#include "support/platform/launcher.h"
#include "support/platform/system.h"

// The commands that are written in Python.
namespace opfit::cli {
namespace {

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
  const Path program = program_path();
  set_environment("OPFIT_PROGRAM", program.string());
  const Path checkout = program.parent_path().parent_path() / "python";
  std::error_code ignored;
  if (std::filesystem::exists(checkout / "opfit/__main__.py", ignored)) prepend_to_search_path("PYTHONPATH", checkout);

  std::vector<std::string> words = {python(), "-c", kStarter};
  words.insert(words.end(), arguments.begin(), arguments.end());
  try {
    replace_process(words);
  } catch (const std::system_error& error) {
    throw Error(Error::Cause::bad_input, fmt::format("cannot start {}: {}; OPFIT_PYTHON names another Python", words[0],
                                                     error.code().message()));
  }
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

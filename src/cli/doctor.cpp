#include "report/doctor.h"

#include "cli/commands.h"
#include "support/platform/system.h"
#include "support/words.h"

namespace opfit::cli {
namespace {

struct InstallArguments {
  std::string name;
  bool yes = false;
};

bool ask(const InstallPlan& plan, bool has_agreed) {
  print_error(to_text(plan));
  if (has_agreed) return true;
  if (!is_stdin_a_terminal()) {
    throw Error(Error::Cause::bad_input, "there is no terminal to ask on; --yes accepts the licence and installs");
  }
  print_error("Accept the licence and install? [y/N] ");
  const std::string answer = lowercase(trimmed(read_typed_line()));
  return answer == "y" || answer == "yes";
}

}  // namespace

Command doctor_command() {
  return {
      .name = "doctor",
      .summary = "Say which runtimes and compilers are there, and how to get the others",
      .examples = "  opfit doctor\n  opfit doctor --json",
      .run =
          [](bool json) {
            print_result(doctor(), json);
            return 0;
          },
  };
}

Command install_command() {
  const auto arguments = std::make_shared<InstallArguments>();
  return {
      .name = "install",
      .summary = "Set up a vendor's compiler, after showing its size and licence",
      .groups = {{"Options",
                  {{"NAME", "", &arguments->name, "qnn (Qualcomm), rknn (Rockchip) or vela (Arm)", true},
                   {"-y,--yes", "", &arguments->yes, "Accept the licence without being asked"}}}},
      .examples = "  opfit install qnn\n  opfit install vela --yes",
      .run =
          [arguments](bool json) {
            print_result(install({.name = arguments->name,
                                  .consent = [&](const InstallPlan& plan) { return ask(plan, arguments->yes); },
                                  .progress = [](const std::string& step) { print_error(step + "\n"); }}),
                         json);
            return 0;
          },
  };
}

}  // namespace opfit::cli

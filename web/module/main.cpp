#include <cstdio>

#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "report/check.h"
#include "report/survey.h"

// The program that the web page runs: opfit's own commands, and one that fills the table of targets.
namespace opfit::cli {
namespace {

// As `check` with no target, but it prints each row, as one JSON object, as soon as that is known.
Command survey_command() {
  const auto options = std::make_shared<CheckOptions>();
  const auto print_row = [](const CheckResult& result) {
    print(Json::object({{"cells", Json::list(table_of({.targets = {result}}).back())}}).dump());
    std::fflush(stdout);
  };
  return {.name = "survey",
          .groups = {{"Options", {model_argument(options->model)}}, edit_flags(options->edit)},
          .run = [options, print_row](bool /*json*/) {
            print(Json::object({{"headline", headline_of(check_all_targets(*options, print_row))}}).dump());
            return 0;
          }};
}

}  // namespace
}  // namespace opfit::cli

int main(int argc, char** argv) {
  using namespace opfit::cli;
  const int status =
      dispatch({check_command(), convert_command(), inspect_command(), survey_command(), targets_command()},
               {argv + 1, argv + argc});
  std::fflush(stdout);
  return status;
}

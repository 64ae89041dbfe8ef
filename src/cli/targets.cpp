#include "report/targets.h"

#include "cli/commands.h"

namespace opfit::cli {

Command targets_command() {
  const auto name = std::make_shared<std::string>();
  return {
      .name = "targets",
      .summary = "List the built-in targets, or show the ops and limits of one",
      .groups = {{"Options", {{"TARGET", "", name.get(), "A built-in name, or a YAML file"}}}},
      .examples = "  opfit targets\n  opfit targets edgetpu\n  opfit targets my_npu.yaml",
      .run =
          [name](bool json) {
            if (name->empty()) {
              print_result(built_in_targets(), json);
            } else {
              print_result(describe_target(*name), json);
            }
            return 0;
          },
  };
}

}  // namespace opfit::cli

#include "report/check.h"

#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "report/survey.h"
#include "report/with_page.h"

namespace opfit::cli {

Command check_command() {
  const auto options = std::make_shared<CheckOptions>();
  const auto report = std::make_shared<std::string>();
  return {
      .name = "check",
      .summary = "Say whether a model runs on a target, why not, and how to make it fit",
      .groups = {{"Options",
                  {model_argument(options->model),
                   {"--target", "T", &options->target,
                    "A name from `opfit targets`, or a YAML file; without it, a table of all"},
                   {"--quantize", "MODE", &options->quantize, "As for convert; it needs no data here"},
                   {"--approximate", "", &options->approximate, "Allow rewrites that are only approximate"},
                   avoid_flag(options->avoid),
                   memory_limit_flag(options->memory_limit),
                   report_flag(*report)}},
                 edit_flags(options->edit)},
      .examples =
          "  opfit check model.onnx\n"
          "  opfit check model.tflite --target ethos-u55 --memory-limit 512k\n"
          "  opfit check model.tflite --target edgetpu --report fit.html\n"
          "  opfit check model.onnx --target my_npu.yaml --shape images=1,3,320,320",
      .run =
          [options, report](bool json) {
            if (options->target.empty()) {
              print_result(survey_with_page(*options, *report), json);
              return 0;
            }
            const CheckResult result = check_with_page(*options, *report);
            print_result(result, json);
            return result.verdict == Verdict::fits ? 0 : 1;
          },
  };
}

}  // namespace opfit::cli

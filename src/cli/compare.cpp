#include "report/compare.h"

#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "report/html.h"

namespace opfit::cli {

Command compare_command() {
  const auto options = std::make_shared<CompareOptions>();
  const auto report = std::make_shared<std::string>();
  return {
      .name = "compare",
      .summary = "Compare two models, or one model on two runtimes",
      .groups = {{"Options",
                  {{"A", "", &options->reference, "The reference", true},
                   {"B", "", &options->model, "The model under test; without it, A"},
                   shape_flag(options->shapes),
                   report_flag(*report)}},
                 data_flags(options->verify.data),
                 verify_flags(options->verify)},
      .examples =
          "  opfit compare model.onnx model.tflite --data photos/ --prepare scale=255\n"
          "  opfit compare model.onnx --on openvino --against onnxruntime",
      .run =
          [options, report](bool json) {
            options->verify.every_layer = options->verify.every_layer || !report->empty();
            const Comparison comparison = compare(*options);
            if (!report->empty())
              write_report(*report, comparison, options->model.empty() ? options->reference : options->model);
            print_result(comparison, json);
            return comparison.match ? 0 : 1;
          },
  };
}

}  // namespace opfit::cli

#include "report/compare.h"

#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "report/diagnosis.h"
#include "report/html.h"

namespace opfit::cli {

Command compare_command() {
  const auto options = std::make_shared<CompareOptions>();
  const auto lists_layers = std::make_shared<bool>(false);
  const auto report = std::make_shared<std::string>();
  return {
      .name = "compare",
      .summary = "Compare two models, or one model on two runtimes",
      .groups = {{"Options",
                  {{"A", "", &options->reference, "The reference", true},
                   {"B", "", &options->model, "The model under test; without it, A"},
                   shape_flag(options->shapes),
                   {"--layers", "", lists_layers.get(), "List the error at every layer"},
                   report_flag(*report)}},
                 data_flags(options->verify.data),
                 verify_flags(options->verify)},
      .examples =
          "  opfit compare model.onnx model.tflite --data photos/ --prepare scale=255\n"
          "  opfit compare model.onnx --on openvino --against onnxruntime\n"
          "  opfit compare model.xml --on openvino --via 'ssh pi' --against openvino --data input.txt",
      .run =
          [options, lists_layers, report](bool json) {
            if (!report->empty()) check_report_path(*report);
            options->verify.every_layer = *lists_layers || !report->empty();
            const Comparison comparison = compare(*options);
            if (!report->empty())
              write_report(*report, comparison, options->model.empty() ? options->reference : options->model);
            print_result(comparison, json);
            if (*lists_layers && !json) print(layer_table(comparison));
            return comparison.match && comparison.conclusive ? 0 : 1;
          },
  };
}

}  // namespace opfit::cli

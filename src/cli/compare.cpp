#include "report/compare.h"

#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "report/diagnosis.h"
#include "report/with_page.h"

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
                   {"--layers", "", &options->verify.every_layer, "List the error at every layer"},
                   report_flag(*report)}},
                 data_flags(options->verify.data),
                 verify_flags(options->verify)},
      .examples =
          "  opfit compare model.onnx model.tflite --data photos/ --prepare scale=255\n"
          "  opfit compare model.onnx --on openvino --against onnxruntime\n"
          "  opfit compare model.xml --on openvino --via 'ssh pi' --against openvino --data input.txt",
      .run =
          [options, report](bool json) {
            const Comparison comparison = compare_with_page(*options, *report);
            print_result(comparison, json);
            if (options->verify.every_layer && !json) print(layer_table(comparison));
            return comparison.match && comparison.conclusive ? 0 : 1;
          },
  };
}

}  // namespace opfit::cli

#include "report/compare.h"

#include "cli/commands.h"
#include "cli/shared_flags.h"

namespace opfit::cli {

Command compare_command() {
  const auto options = std::make_shared<CompareOptions>();
  return {
      .name = "compare",
      .summary = "Compare two models, or one model on two runtimes",
      .groups = {{"Options",
                  {{"A", "", &options->reference, "The reference", true},
                   {"B", "", &options->model, "The model under test; without it, A"},
                   shape_flag(options->shapes)}},
                 data_flags(options->verify.data),
                 verify_flags(options->verify)},
      .examples =
          "  opfit compare model.onnx model.tflite --data photos/ --prepare scale=255\n"
          "  opfit compare model.onnx --on openvino --against onnxruntime",
      .run =
          [options](bool json) {
            const Comparison comparison = compare(*options);
            print_result(comparison, json);
            return comparison.match ? 0 : 1;
          },
  };
}

}  // namespace opfit::cli

#include "report/inspect.h"

#include "cli/commands.h"
#include "cli/shared_flags.h"

namespace opfit::cli {

Command inspect_command() {
  const auto options = std::make_shared<InspectOptions>();
  return {
      .name = "inspect",
      .summary = "Show a model's inputs, outputs, ops, sizes and quantization",
      .groups = {{"Options",
                  {model_argument(options->model),
                   {"--graph", "[FORM]", &options->graph,
                    "List every node: as the file has them (file), imported as opfit's ops (core), or simplified",
                    false, "file|core|simplified"}}}},
      .examples = "  opfit inspect model.onnx\n  opfit inspect model.tflite --graph",
      .run =
          [options](bool json) {
            print_result(inspect(*options), json);
            return 0;
          },
  };
}

}  // namespace opfit::cli

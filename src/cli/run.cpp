#include "report/run.h"

#include "cli/commands.h"

namespace opfit::cli {

Command run_command() {
  const auto options = std::make_shared<RunOptions>();
  return {
      .name = "run",
      .summary = "Run a model, and show or save its outputs",
      .groups = {{"Options",
                  {{"MODEL", "", &options->model, "An .onnx, .tflite or .xml file", true},
                   {"--data", "DATA", &options->data.sources, "Inputs"},
                   {"-o,--output", "FILE", &options->output, "Save the outputs, as .npz or (a single one) .npy"}}}},
      .run =
          [options](bool json) {
            print_result(run(*options), json);
            return 0;
          },
  };
}

}  // namespace opfit::cli

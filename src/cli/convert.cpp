#include "report/convert.h"

#include "cli/commands.h"

namespace opfit::cli {

Command convert_command() {
  const auto options = std::make_shared<ConvertOptions>();
  const auto no_verify = std::make_shared<bool>();
  return {
      .name = "convert",
      .summary = "Convert a model, and verify the result",
      .groups = {{"Options",
                  {{"MODEL", "", &options->model, "An .onnx, .tflite or .xml file", true},
                   {"-o,--output", "FILE", &options->output, "The file to write", true},
                   {"--channels-last", "", &options->channels_last, "Make images NHWC at the boundary"},
                   {"--approximate", "", &options->approximate, "Allow approximate rewrites"},
                   {"--opset", "N", &options->opset, "The ONNX opset"},
                   {"--no-verify", "", no_verify.get(), "Do not run the result"}}}},
      .run =
          [options, no_verify](bool json) {
            print_result(convert(*options), json);
            return 0;
          },
  };
}

}  // namespace opfit::cli

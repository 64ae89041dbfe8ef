#include "report/convert.h"

#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "report/convert_failure.h"
#include "report/quantize.h"
#include "report/with_page.h"
#include "support/platform/system.h"

namespace opfit::cli {
namespace {

struct Arguments {
  ConvertOptions options;
  std::string input_shapes;
  std::string report;
};

FlagGroup quantize_flags(ConvertOptions& options) {
  CalibrationOptions& calibration = options.calibration;
  if (is_stderr_a_terminal()) {
    calibration.progress = [](const std::string& stage, size_t done, size_t total) {
      print_error(progress_bar("calibrating " + stage, done, total));
    };
  }
  return {
      "Quantizing",
      {{"--quantize", "MODE", &options.quantize,
        "int8 or int16; for the weights alone int4, dynamic, int8-weights or fp16; or none (dequantizes)"},
       {"--calibrate", "[NAME=]PATH", &calibration.sources, "Sample inputs, as for --data; implies --quantize int8"},
       {"--calibration-samples", "N", &calibration.samples, "Take at most this many (300)"},
       {"--range-cache", "FILE", &calibration.cache, "Reuse the ranges in this .npz, or save them to it"},
       {"--keep-float", "PATTERN", &calibration.keep_float, "Exempt the layers whose name, op or module matches"},
       {"--split-outputs", "", &calibration.split_outputs, "Split an output whose parts cannot share a scale"},
       {"--plain-ranges", "", &calibration.plain, "No equalization and no bias correction"},
       {"--max-drop", "X", &calibration.max_drop, "Lift layers until the score falls by at most X"},
       {"--score", "'COMMAND {}'", &calibration.score_command, "Prints a model's score last; higher is better"}}};
}

FlagGroup compiler_flags(ConvertOptions& options) {
  return {"The vendor's compiler, where the target has one and `opfit install` has set it up",
          {{"--device-file", "FILE", &options.device_file, "Also write what it makes, such as the .rknn file"},
           {"--chip", "CHIP", &options.chip, "Build for this chip, such as 69 or ethos-u55-128"},
           {"--no-compile", "", &options.no_compile, "Leave it out"}}};
}

}  // namespace

int convert_and_report(const ConvertOptions& options, bool json, const std::string& page) {
  const ConvertResult result = convert_with_page(options, page);
  print_result(result, json);
  if (result.files.empty()) print_error(failure_text(options, result));
  return result.failed() ? 1 : 0;
}

Command convert_command() {
  const auto arguments = std::make_shared<Arguments>();
  ConvertOptions& options = arguments->options;
  FlagGroup editing = edit_flags(options.edit);
  editing.flags.push_back(
      {"--input_shapes", "1,3:1,8", &arguments->input_shapes, "A shape for each of --input_arrays"});
  FlagGroup verifying = verify_flags(options.verify);
  verifying.flags.push_back({"--no-verify", "", &options.no_verify, "Do not run the result"});
  verifying.flags.push_back({"--force", "", &options.force, "Write the result even if it fails verification"});
  return {
      .name = "convert",
      .summary = "Convert a model, and verify the result",
      .groups = {{"Options",
                  {model_argument(options.model),
                   {"-o,--output,--output_file", "FILE", &options.output, "The .onnx, .tflite or .xml to write", true},
                   {"--target", "T", &options.target,
                    "Fit it to a profile: a name from `opfit targets`, or a YAML file"},
                   {"--approximate", "", &options.approximate, "Allow rewrites that are only approximate"},
                   avoid_flag(options.avoid),
                   memory_limit_flag(options.memory_limit),
                   {"--tail", "FILE", &options.tail, "Write what --stop-at cuts off as a second model"},
                   report_flag(arguments->report),
                   {"--opset", "N", &options.opset, "The ONNX opset to write"}}},
                 editing,
                 quantize_flags(options),
                 compiler_flags(options),
                 data_flags(options.verify.data),
                 verifying},
      .examples =
          "  opfit convert model.onnx -o model.tflite --channels-last\n"
          "  opfit convert model.onnx -o model.xml --shape images=1,3,640,640 --scale 255 --reverse-channels\n"
          "  opfit convert ssd.tflite -o backbone.onnx --stop-at boxes,scores --data photos/\n"
          "  opfit convert model.onnx -o int8.onnx --calibrate photos/ --prepare crop=256,imagenet\n"
          "  opfit convert model.onnx -o coral.tflite --target edgetpu --calibrate photos/ --prepare scale=255",
      .run =
          [arguments](bool json) {
            if (!arguments->input_shapes.empty()) add_input_shapes(arguments->input_shapes, arguments->options.edit);
            return convert_and_report(arguments->options, json, arguments->report);
          },
  };
}

}  // namespace opfit::cli

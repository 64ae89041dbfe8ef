#include "report/convert.h"

#include "cli/caller.h"
#include "cli/commands.h"
#include "cli/shared_flags.h"
#include "report/html.h"
#include "report/quantize.h"
#include "support/platform/system.h"
#include "support/words.h"

namespace opfit::cli {
namespace {

struct Arguments {
  ConvertOptions options;
  std::string input_shapes;
  std::string report;
};

// tflite_convert's way: one shape for each of --input_arrays, with colons between them.
void add_input_shapes(const std::string& input_shapes, EditOptions& edit) {
  const std::vector<std::string> shapes = split_list(input_shapes, ':');
  const std::vector<std::string> names = split_list(join(edit.start_at, ","));
  if (shapes.size() != names.size() && !(names.empty() && shapes.size() == 1)) {
    throw Error(Error::Cause::bad_input, fmt::format("--input_shapes has {}, but --input_arrays has {}",
                                                     counted(shapes.size(), "shape"), counted(names.size(), "name")));
  }
  for (size_t i = 0; i < shapes.size(); ++i)
    edit.shapes.push_back(names.empty() ? shapes[i] : names[i] + "=" + shapes[i]);
}

FlagGroup quantize_flags(ConvertOptions& options) {
  CalibrationOptions& calibration = options.calibration;
  if (const Caller* caller = Caller::current()) {
    calibration.score = caller->score;
  } else if (is_stderr_a_terminal()) {
    calibration.progress = [](const std::string& stage, size_t done, size_t total) {
      print_error(progress_bar("calibrating " + stage, done, total));
    };
  }
  return {
      "Quantizing",
      {{"--quantize", "MODE", &options.quantize, "int8, int16, dynamic (int8 weights), fp16, or none (dequantizes)"},
       {"--calibrate", "[NAME=]PATH", &calibration.sources, "Sample inputs, as for --data; implies --quantize int8"},
       {"--calibration-samples", "N", &calibration.samples, "Take at most this many (300)"},
       {"--range-cache", "FILE", &calibration.cache, "Reuse the ranges in this .npz, or save them to it"},
       {"--keep-float", "PATTERN", &calibration.keep_float, "Exempt the layers whose name, op or module matches"},
       {"--split-outputs", "", &calibration.split_outputs, "Split an output whose parts cannot share a scale"},
       {"--plain-ranges", "", &calibration.plain, "No equalization and no bias correction"},
       {"--max-drop", "X", &calibration.max_drop, "Lift layers until the score falls by at most X"},
       {"--score", "'COMMAND {}'", &calibration.score_command, "Prints a model's score last; higher is better"}}};
}

ConvertResult convert_with_page(ConvertOptions options, const std::string& page) {
  check_report_path(page);
  options.verify.every_layer = true;
  const std::vector<LayerOutline> layers = outline(options.model);
  try {
    ConvertResult result = convert(options);
    write_report(page, result, layers);
    return result;
  } catch (const Error& error) {
    if (!error.layers.empty()) write_report(page, error, options.model, layers);
    throw;
  }
}

std::string failure_text(const ConvertOptions& options, const ConvertResult& result) {
  const bool is_ruined =
      !result.command.empty() || (result.loss && !result.loss->match && !options.calibration.max_drop);
  if (!is_ruined) {
    return fmt::format("error: the result {}\n  Nothing was written. --force writes it anyway{}.\n",
                       result.verification->failure.empty() ? "differs from its reference" : "does not run",
                       options.verify.data.sources.empty() ? ", and --data verifies on real inputs" : "");
  }
  std::string text = "error: the result loses too much of the model's accuracy\n";
  text += result.quantization ? "  Check that the calibration data is like the real inputs, and prepared like them.\n"
                                "  --keep-float exempts layers. --max-drop with --score judges by your own measure.\n"
                              : "  --data judges it on real inputs, and --tolerance by your own limit.\n";
  if (!result.command.empty())
    text += fmt::format("  This is verified:\n    {}\n", printable(shell_line(result.command)));
  return text + "  Nothing was written. --force writes it anyway.\n";
}

}  // namespace

int convert_and_report(const ConvertOptions& options, bool json, const std::string& page) {
  const ConvertResult result = page.empty() ? convert(options) : convert_with_page(options, page);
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
                   {"--tail", "FILE", &options.tail, "Write what --stop-at cuts off as a second model"},
                   report_flag(arguments->report),
                   {"--opset", "N", &options.opset, "The ONNX opset to write"}}},
                 editing,
                 quantize_flags(options),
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

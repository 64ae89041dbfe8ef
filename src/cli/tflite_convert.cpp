// The flags of TensorFlow's tflite_convert, in both of its versions.

#include <algorithm>
#include <cmath>

#include "cli/commands.h"
#include "cli/other_flags.h"
#include "cli/shared_flags.h"
#include "opfit/inspect.h"
#include "support/words.h"

namespace opfit::cli {
namespace {

using Words = std::vector<std::string>;

struct Arguments {
  std::string graph_def_file;
  std::string saved_model_dir;
  std::string keras_model_file;
  std::string saved_model_tag_set;
  std::string saved_model_signature_key;
  std::string output_file;
  std::string output_format;
  std::string input_arrays;
  std::string input_shapes;
  std::string output_arrays;
  std::string inference_type;
  std::string inference_input_type;
  std::string mean_values;
  std::string std_dev_values;
  std::string change_concat_input_ranges;
  bool post_training_quantize = false;
  bool quantize_to_float16 = false;
};

[[noreturn]] void bad_usage(const std::string& message) { throw Error(Error::Cause::bad_input, message); }

std::string source_of(const Arguments& flags) {
  Words given{flags.graph_def_file, flags.saved_model_dir, flags.keras_model_file};
  std::erase(given, "");
  if (given.size() != 1) bad_usage("give one of --graph_def_file, --saved_model_dir and --keras_model_file");
  return given[0];
}

// "x:0" is the tensor that opfit calls "x".
Words tensor_names(const std::string& list) {
  Words names = split_list(list);
  for (std::string& name : names) {
    if (name.ends_with(":0")) name.resize(name.size() - 2);
  }
  return names;
}

std::string with_question_marks(std::string shapes) {
  constexpr std::string_view kNone = "None";
  for (size_t at = shapes.find(kNone); at != std::string::npos; at = shapes.find(kNone))
    shapes.replace(at, kNone.size(), "?");
  return shapes;
}

// The element type; empty for float.
std::string integer_type(const std::string& name, std::string_view flag) {
  const std::string word = lowercase(name);
  if (word.empty() || word == "float" || word == "float32") return "";
  if (word == "quantized_uint8" || word == "uint8") return "uint8";
  if (word == "int8") return "int8";
  bad_usage(fmt::format("{} takes FLOAT, UINT8, QUANTIZED_UINT8 or INT8, not \"{}\"", flag, name));
}

// An input's real value is (stored - mean) / deviation.
Words quantized_inputs(const Arguments& flags, const std::string& type, Words names) {
  const Words means = split_list(flags.mean_values);
  const Words deviations = split_list(flags.std_dev_values);
  if (names.empty()) names.emplace_back();  // the only input
  if (means.size() != names.size() || deviations.size() != names.size())
    bad_usage("--mean_values and --std_dev_values each take one number for each of --input_arrays");
  Words inputs;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::optional<double> mean = parse_number(means[i]);
    const std::optional<double> deviation = parse_number(deviations[i]);
    if (!mean) bad_usage(fmt::format("--mean_values takes numbers, not \"{}\"", means[i]));
    if (!deviation || !(*deviation > 0))
      bad_usage(fmt::format("--std_dev_values takes numbers above 0, not \"{}\"", deviations[i]));
    inputs.push_back(fmt::format("{}{}{},{},{:.0f}", names[i], names[i].empty() ? "" : "=", type, 1 / *deviation,
                                 std::round(*mean)));
  }
  return inputs;
}

void add_port_types(const Arguments& flags, ConvertOptions& options) {
  const std::string inner = integer_type(flags.inference_type, "--inference_type");
  const std::string input =
      flags.inference_input_type.empty() ? inner : integer_type(flags.inference_input_type, "--inference_input_type");
  if (!inner.empty()) {
    if (input != inner) bad_usage("--inference_input_type must be the same as an integer --inference_type");
    if (lowercase(flags.change_concat_input_ranges) == "true")
      bad_usage("--change_concat_input_ranges cannot be honoured: opfit keeps the ranges that the graph has");
    if (inspect({.model = options.model}).model.quantized_layers == 0) {
      bad_usage(
          fmt::format("--inference_type {} needs the ranges of FakeQuant nodes, and {} has none; `opfit convert "
                      "--calibrate DATA` measures them",
                      flags.inference_type, options.model));
    }
    options.edit.io_type = inner;
  }
  // Float inputs have no use for the two lists. An integer model's may take the range of their own FakeQuant.
  const bool has_ranges = !flags.mean_values.empty() || !flags.std_dev_values.empty();
  if (!input.empty() && (has_ranges || inner.empty()))
    options.edit.quantized_inputs = quantized_inputs(flags, input, options.edit.start_at);
}

ConvertOptions translate(const Arguments& flags) {
  if (!flags.output_format.empty() && lowercase(flags.output_format) != "tflite")
    bad_usage("--output_format takes only TFLITE; `opfit convert --report` draws the graph");
  if (!flags.saved_model_tag_set.empty() && flags.saved_model_tag_set != "serve")
    bad_usage("--saved_model_tag_set cannot be honoured: opfit reads the graph that is tagged serve");
  ConvertOptions options{.model = source_of(flags),
                         .output = flags.output_file,
                         .format = "tflite",
                         .edit = {.signature = flags.saved_model_signature_key,
                                  .start_at = tensor_names(flags.input_arrays),
                                  .stop_at = tensor_names(flags.output_arrays)}};
  if (!flags.input_shapes.empty()) add_input_shapes(with_question_marks(flags.input_shapes), options.edit);
  add_port_types(flags, options);
  if (flags.post_training_quantize || flags.quantize_to_float16) {
    if (!options.edit.io_type.empty())
      bad_usage("--post_training_quantize and --quantize_to_float16 go only with --inference_type FLOAT");
    options.quantize = flags.quantize_to_float16 ? "fp16" : "dynamic";
  }
  return options;
}

}  // namespace

Command tflite_convert_command() {
  const auto given = std::make_shared<Arguments>();
  const auto others = std::make_shared<OtherFlags>();
  FlagGroup flags = {
      "Options",
      {{"--graph_def_file", "FILE", &given->graph_def_file, "A frozen graph"},
       {"--saved_model_dir", "FOLDER", &given->saved_model_dir, "A SavedModel"},
       {"--keras_model_file", "FILE", &given->keras_model_file, "An .h5 or .keras file"},
       {"--saved_model_tag_set", "serve", &given->saved_model_tag_set, "The tags of the SavedModel's graph"},
       {"--saved_model_signature_key", "KEY", &given->saved_model_signature_key, "Its signature (serving_default)"},
       {"--output_file", "FILE", &given->output_file, "The file to write", true},
       {"--output_format", "TFLITE", &given->output_format, "There is no other"},
       {"--input_arrays", "A,B", &given->input_arrays, "The inputs; an inner name cuts the model"},
       {"--input_shapes", "1,3:1,8", &given->input_shapes, "A shape for each of --input_arrays"},
       {"--output_arrays", "C,D", &given->output_arrays, "The outputs, in order; an inner name cuts the model"},
       {"--inference_type", "TYPE", &given->inference_type, "FLOAT; or UINT8 or INT8, by FakeQuant's ranges"},
       {"--inference_input_type", "TYPE", &given->inference_input_type, "The same for the inputs alone"},
       {"--mean_values", "A,B", &given->mean_values, "The zero point of each integer input"},
       {"--std_dev_values", "A,B", &given->std_dev_values, "One over the scale of each"},
       {"--post_training_quantize,--quantize_weights", "", &given->post_training_quantize, "Store the weights as int8"},
       {"--quantize_to_float16", "", &given->quantize_to_float16, "Store them as float16"},
       {"--change_concat_input_ranges", "", &given->change_concat_input_ranges, "", false, "true|false"}}};
  others->ignore(flags, {"--enable_v1_converter", "--experimental_new_converter", "--experimental_new_quantizer",
                         "--drop_control_dependency", "--dump_graphviz_video"});
  others->ignore_with_value(flags, "--dump_graphviz_dir");
  others->ignore_with_value(flags, "--conversion_summary_dir");
  // These permit what opfit never does. An op that would need them is refused by its name.
  others->ignore(flags, {"--allow_custom_ops", "--reorder_across_fake_quant"});
  for (const char* name : {"--custom_opdefs", "--target_ops", "--experimental_select_user_tf_ops"})
    others->ignore_with_value(flags, name);
  others->refuse(flags, {"--default_ranges_min", "--default_ranges_max"},
                 "made-up ranges give wrong answers; `opfit convert --calibrate DATA` measures them");
  return {.name = "tflite_convert",
          .summary = "Convert to TFLite, with the flags of tflite_convert",
          .groups = {flags, others->own()},
          .examples =
              "  opfit tflite_convert --saved_model_dir=saved_model --output_file=model.tflite\n"
              "  opfit tflite_convert --graph_def_file=graph.pb --output_file=model.tflite --input_arrays=image \\\n"
              "    --input_shapes=1,300,300,3 --output_arrays=scores,boxes",
          .run = [given, others](bool json) { return others->run([&] { return translate(*given); }, json); },
          .takes_prefixes = true};
}

}  // namespace opfit::cli

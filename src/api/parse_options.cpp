#include "api/parse_options.h"

#include <algorithm>
#include <cmath>

#include "api/arguments.h"
#include "formats/formats.h"
#include "language/text_data.h"
#include "quantize/calibration_files.h"
#include "runtime/arrays.h"
#include "runtime/registry.h"
#include "support/platform/scratch.h"
#include "support/words.h"
#include "verify/score_command.h"

namespace opfit {
namespace {

bool has_name(const Graph& graph, const std::string& name) {
  const auto names_it = [&](const Node* node) {
    return node->name == name || std::ranges::any_of(node->outputs, [&](Value x) { return x && x.name() == name; });
  };
  return std::ranges::any_of(graph.nodes(), names_it) || std::ranges::count(graph.inputs(), name, &Port::name) > 0;
}

// "a,b" is two names, unless the model has a tensor or a layer of that very name.
Strings parse_names(const Strings& lists, const Graph& graph) {
  Strings names;
  for (const std::string& list : lists) {
    const Strings parts = has_name(graph, list) ? Strings{list} : split_list(list);
    names.insert(names.end(), parts.begin(), parts.end());
  }
  return names;
}

InputDType parse_input_dtype(const std::string& text) {
  const auto [name, type] = parse_assignment(text);
  const std::optional<DType> dtype = dtype_named(type);
  if (!dtype) bad_input("\"{}\" is not an element type such as float32 or int64", type);
  return {name, *dtype};
}

DType parse_io_dtype(const std::string& name) {
  const DType dtype = dtype_named(name).value_or(DType::unknown);
  const bool is_offered =
      dtype == DType::int8 || dtype == DType::uint8 || dtype == DType::int16 || dtype == DType::float32;
  if (!name.empty() && !is_offered) bad_input("--io-type takes int8, uint8, int16 or float32, not \"{}\"", name);
  return dtype;
}

FrozenInput parse_frozen(const std::string& text) {
  auto [name, list] = parse_assignment(text);
  std::ranges::replace_if(list, [](char c) { return c == '[' || c == ']' || c == ','; }, ' ');
  std::vector<double> values;
  for (const std::string& word : split_list(lowercase(list), ' ')) {
    const std::optional<double> number = word == "true" ? 1 : word == "false" ? 0 : parse_number(word);
    if (!number && !word.empty()) bad_input("an input cannot be frozen to \"{}\", which is not a number", word);
    if (number) values.push_back(*number);
  }
  return {name, Tensor::of(values.size() == 1 ? Ints{} : Ints{std::ssize(values)}, values)};
}

// "NAME=TYPE,SCALE,ZERO_POINT".
QuantizedInput parse_quantized_input(const std::string& text) {
  const auto [name, list] = parse_assignment(text);
  Strings words = split_list(list);
  words.resize(3);
  const DType dtype = dtype_named(words[0]).value_or(DType::unknown);
  const auto scale = static_cast<float>(parse_number(words[1]).value_or(0));
  const std::optional<int64_t> zero_point = parse_integer(words[2]);
  if (dtype != DType::int8 && dtype != DType::uint8) bad_input("\"{}\" is neither int8 nor uint8", words[0]);
  if (!std::isnormal(scale) || scale < 0) bad_input("an input cannot have the scale {}", words[1]);
  if (!zero_point || *zero_point < lowest(dtype) || *zero_point > highest(dtype))
    bad_input("an input of type {} cannot have the zero point {}", dtype, words[2]);
  return {name, {dtype, Quantization::per_tensor(scale, *zero_point)}};
}

ChannelNumbers parse_channel_numbers(const std::string& text, std::string_view flag) {
  const auto [name, list] = parse_assignment(text);
  return {name, parse_floats(list, flag)};
}

// "nchw", "n...c" or "[batch,channels,h,w]".
Layout parse_layout(const std::string& text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return {lowercase(text), text};
  std::string letters;
  for (const std::string& word : split_list(lowercase(text.substr(1, text.size() - 2)))) {
    letters += word == "batch" ? "n" : word == "..." ? word : word.substr(0, 1);
  }
  return {letters, text};
}

// "NAME=FROM" or "NAME=FROM->TO".
PortLayout parse_port_layout(const std::string& text) {
  const auto [name, value] = parse_assignment(text);
  const size_t arrow = value.find("->");
  PortLayout layout{name, parse_layout(value.substr(0, arrow))};
  if (arrow != std::string::npos && arrow + 2 < value.size()) layout.to = parse_layout(value.substr(arrow + 2));
  return layout;
}

KvCache parse_kv_cache(const EditOptions& flags) {
  constexpr int64_t kMostSlots = 1 << 17;
  const std::string form = lowercase(trimmed(flags.kv_cache));
  const std::optional<int64_t> length = parse_integer(form);
  if (!length && flags.prefill != 0) bad_input("--prefill goes with a length for --kv-cache");
  if (form.empty()) return {};
  if (form == "ports") return {CacheForm::ports};
  if (form == "stateful") return {CacheForm::stateful};
  if (!length || *length < 1 || *length > kMostSlots)
    bad_input("--kv-cache takes ports, stateful or a length from 1 to {}, not \"{}\"", kMostSlots, flags.kv_cache);
  if (flags.prefill < 0 || flags.prefill > *length)
    bad_input("--prefill takes 1 to {} tokens, the length of the cache, not {}", *length, flags.prefill);
  return {CacheForm::fixed, *length, flags.prefill};
}

Edits parse_edits(const EditOptions& flags, const Graph& source) {
  Edits edits{.entry_point = flags.signature,
              .start_at = parse_names(flags.start_at, source),
              .stop_at = parse_names(flags.stop_at, source),
              .shapes = parse_shapes(flags.shapes),
              .batch = flags.batch,
              .reverse_channels = flags.reverse_channels,
              .channels_last = flags.channels_last,
              .io_dtype = parse_io_dtype(flags.io_type),
              .kv_cache = parse_kv_cache(flags)};
  for (const std::string& text : flags.types) edits.dtypes.push_back(parse_input_dtype(text));
  for (const std::string& text : flags.frozen) edits.frozen.push_back(parse_frozen(text));
  for (const std::string& text : flags.means) edits.means.push_back(parse_channel_numbers(text, "--mean"));
  for (const std::string& text : flags.scales) edits.scales.push_back(parse_channel_numbers(text, "--scale"));
  for (const std::string& text : flags.layouts) edits.layouts.push_back(parse_port_layout(text));
  for (const std::string& text : flags.quantized_inputs) edits.quantized_inputs.push_back(parse_quantized_input(text));
  return edits;
}

QuantizeMode mode_named(const std::string& name) {
  using enum QuantizeMode;
  for (const QuantizeMode mode : {int8, int16, int4, dynamic, int8_weights, fp16, none}) {
    if (to_string(mode) == lowercase(name)) return mode;
  }
  bad_input("--quantize takes int8, int16, int4, dynamic, int8-weights, fp16 or none, not \"{}\"", name);
}

QuantizeMode parse_quantize_mode(const ConvertOptions& flags) {
  const CalibrationOptions& calibration = flags.calibration;
  const bool has_data = !calibration.sources.empty() || !calibration.cache.empty() || calibration.blind;
  const QuantizeMode implied = has_data ? QuantizeMode::int8 : QuantizeMode::keep;
  const QuantizeMode mode = flags.quantize.empty() ? implied : mode_named(flags.quantize);
  const bool has_score = !calibration.score_command.empty() || calibration.score;
  if (has_score != calibration.max_drop.has_value()) bad_input("--max-drop and --score go together");
  if (is_calibrated(mode)) return mode;
  if (!calibration.cache.empty() || has_score || calibration.split_outputs) {
    bad_input("--range-cache, --max-drop and --split-outputs apply only to --quantize int8 and int16");
  }
  if (!calibration.keep_float.empty() && !is_weight_only(mode)) {
    bad_input("--keep-float applies only to --quantize int8, int16, int4, dynamic and int8-weights");
  }
  if (!calibration.sources.empty() && mode != QuantizeMode::int4) {
    bad_input("--calibrate applies only to --quantize int8, int16 and int4");
  }
  return mode;
}

double score_as_file(const Model& lowered, Dialect format, const Path& name, const ConvertOptions& flags) {
  const ScratchFolder folder;
  StagedFiles files(folder.path() / name);
  exporter_of(format).write(lowered, files);
  const Path path = files.commit()[0];
  const CalibrationOptions& calibration = flags.calibration;
  return calibration.score ? calibration.score(path.string())
                           : run_score_command(calibration.score_command, path, flags.verify.host.timeout);
}

}  // namespace

Profile parse_target(const ConvertOptions& flags) {
  const Format* named = flags.format.empty() ? format_for_extension(flags.output) : format_with_id(flags.format);
  if (!flags.format.empty() && (!named || !named->exporter)) bad_input("opfit writes no format \"{}\"", flags.format);
  if (flags.target.empty()) {
    if (!named) bad_input("cannot tell a format from \"{}\": end the name in {}", flags.output, written_extensions());
    return plain_profile(named->dialect);
  }
  Profile target = load_profile(flags.target, runtime_names(), named ? named->dialect : Dialect::core);
  if (named && named->dialect != target.format) {
    bad_input("{} takes {} files, so the output should end in {}", target.name, target.format,
              format_of(target.format).extension);
  }
  if (!flags.chip.empty()) target.chip = lowercase(flags.chip);
  return target;
}

CompileOptions parse_options(const ConvertOptions& flags, const Graph& source) {
  const QuantizeMode mode = parse_quantize_mode(flags);
  CompileOptions options{.model_name = flags.model,
                         .edits = parse_edits(flags.edit, source),
                         .quantize = mode,
                         .opset = flags.opset,
                         .approximate = flags.approximate,
                         .is_target_chosen = !flags.target.empty(),
                         .has_tail = !flags.tail.empty(),
                         .keep_core_model = !flags.no_verify};
  for (const std::string& list : flags.avoid) {
    for (const std::string& name : split_list(list)) options.avoid.push_back(name);
  }
  return options;
}

Calibration parse_calibration(const ConvertOptions& flags, Dialect format, const Path& output) {
  const CalibrationOptions& given = flags.calibration;
  Calibration calibration{.max_samples = given.samples,
                          .preparation = join(flags.verify.data.prepare, ","),
                          .guess_ranges = given.blind,
                          .keep_float = given.keep_float,
                          .split_outputs = given.split_outputs,
                          .refine = !given.plain,
                          .max_drop = given.max_drop};
  if (!given.sources.empty()) {
    calibration.samples = [sources = given.sources, data = flags.verify.data](const InputSpecs& inputs) {
      return calibration_set(std::make_shared<Samples>(inputs, sources, data.prepare, tensors_in_memory(data)), inputs);
    };
  }
  if (TextData text{flags.verify.data, {flags.model}}; !given.sources.empty()) {
    text.data.sources = given.sources;
    if (text.has_text() || !text.data.encoder.empty()) calibration.text_samples = std::bind_front(text_samples, text);
  }
  if (!given.cache.empty()) calibration.cache = range_file(given.cache);
  if (given.max_drop) {
    calibration.score = [flags, format, name = output.filename()](const Model& lowered) {
      return score_as_file(lowered, format, name, flags);
    };
  }
  if (given.progress) {
    calibration.progress = [show = given.progress](std::string_view stage, size_t done, size_t total) {
      show(std::string(stage), done, total);
    };
  }
  return calibration;
}

VerifyOptions verify_options(const ConvertOptions& flags) {
  VerifyOptions checks = flags.verify;
  if (checks.data.sources.empty() && !flags.calibration.sources.empty()) {  // noise would fall outside the ranges
    checks.data.sources = flags.calibration.sources;
    checks.samples = std::min(checks.samples, 2);
  }
  return checks;
}

}  // namespace opfit

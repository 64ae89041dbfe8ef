#include "api/command_printer.h"

#include <algorithm>

#include "formats/formats.h"

namespace opfit {
namespace {

Strings shape_flags(const std::vector<FixedShape>& shapes) {
  Strings texts;
  for (const FixedShape& shape : shapes) {
    Strings sizes;
    for (const int64_t size : shape.sizes) sizes.push_back(std::to_string(size));
    texts.push_back(shape.input + "=" + join(sizes, ","));
  }
  return texts;
}

void update_edits(EditOptions& flags, const Edits& parsed, const Edits& edits) {
  if (edits.start_at != parsed.start_at) flags.start_at = edits.start_at;
  if (edits.stop_at != parsed.stop_at) flags.stop_at = edits.stop_at;
  if (edits.shapes != parsed.shapes) flags.shapes = shape_flags(edits.shapes);
  if (edits.kv_cache.length != parsed.kv_cache.length) flags.kv_cache = std::to_string(edits.kv_cache.length);
  flags.channels_last = edits.channels_last;
  if (edits.io_dtype != parsed.io_dtype)
    flags.io_type = edits.io_dtype == DType::unknown ? "" : to_string(edits.io_dtype);
}

void update_calibration(CalibrationOptions& flags, const Calibration& calibration) {
  if (!calibration.samples) flags.sources.clear();
  if (!calibration.cache) flags.cache.clear();
  if (!calibration.max_drop) flags.score_command.clear();
  flags.samples = calibration.max_samples;
  flags.blind = calibration.guess_ranges;
  flags.keep_float = calibration.keep_float;
  flags.split_outputs = calibration.split_outputs;
  flags.plain = !calibration.refine;
}

ConvertOptions updated(ConvertOptions flags, const CompileOptions& parsed, const CompileOptions& options) {
  update_edits(flags.edit, parsed.edits, options.edits);
  update_calibration(flags.calibration, options.calibration);
  if (options.calibration.preparation != parsed.calibration.preparation)
    flags.verify.data.prepare = {options.calibration.preparation};
  if (options.quantize != parsed.quantize) {
    const bool needs_no_flag = options.quantize == QuantizeMode::keep || options.quantize == QuantizeMode::int8;
    flags.quantize = needs_no_flag ? "" : to_string(options.quantize);  // --calibrate implies int8
  }
  for (size_t i = parsed.avoid.size(); i < options.avoid.size(); ++i) flags.avoid.push_back(options.avoid[i]);
  flags.approximate = options.approximate;
  return flags;
}

Strings words_of(const ConvertOptions& options) {
  Strings words{"opfit", "convert", options.model.starts_with('-') ? "./" + options.model : options.model};
  const auto value = [&](const std::string& flag, const std::string& text) {
    if (text.starts_with('-')) {
      words.push_back(flag + "=" + text);
    } else if (!text.empty()) {
      words.insert(words.end(), {flag, text});
    }
  };
  const auto values = [&](const std::string& flag, const Strings& texts) {
    for (const std::string& text : texts) value(flag, text);
  };
  const auto names = [&](const std::string& flag, const Strings& texts) {
    const auto is_plain = [](const std::string& text) { return text.find_first_of(",()[]{} ") == std::string::npos; };
    values(flag, std::all_of(texts.begin(), texts.end(), is_plain) ? Strings{join(texts, ",")} : texts);
  };
  const auto flag = [&](const char* name, bool is_set) {
    if (is_set) words.emplace_back(name);
  };
  const EditOptions& edit = options.edit;
  value("-o", options.output);
  value("--target", options.target);
  if (!options.target.empty()) {
    value("--chip", options.chip);
    value("--device-file", options.device_file);
    flag("--no-compile", options.no_compile);
    value("--memory-limit", options.memory_limit);
  }
  value("--loader", edit.loader);
  value("--signature", edit.signature);
  values("--shape", edit.shapes);
  value("--batch", edit.batch == 0 ? "" : std::to_string(edit.batch));
  names("--start-at", edit.start_at);
  names("--stop-at", edit.stop_at);
  value("--tail", options.tail);
  values("--freeze", edit.frozen);
  flag("--channels-last", edit.channels_last);
  values("--layout", edit.layouts);
  flag("--reverse-channels", edit.reverse_channels);
  values("--mean", edit.means);
  values("--scale", edit.scales);
  value("--io-type", edit.io_type);
  value("--kv-cache", edit.kv_cache);
  value("--prefill", edit.prefill == 0 ? "" : std::to_string(edit.prefill));
  value("--quantize", options.quantize);
  value("--opset", options.opset == 0 ? "" : std::to_string(options.opset));
  values("--avoid", options.avoid);
  flag("--approximate", options.approximate);
  const CalibrationOptions& calibration = options.calibration;
  values("--calibrate", calibration.blind ? Strings{"DATA"} : calibration.sources);
  if (calibration.blind || !calibration.sources.empty()) values("--prepare", options.verify.data.prepare);
  if (!calibration.sources.empty()) {
    value("--tokenizer", options.verify.data.tokenizer);
    value("--encoder", options.verify.data.encoder);
  }
  const bool has_own_count = calibration.samples != CalibrationOptions{}.samples;
  value("--calibration-samples", has_own_count ? std::to_string(calibration.samples) : "");
  value("--range-cache", calibration.cache);
  values("--keep-float", calibration.keep_float);
  flag("--plain-ranges", calibration.plain);
  flag("--split-outputs", calibration.split_outputs);
  if (!calibration.score_command.empty()) {
    value("--max-drop", fmt::format("{}", calibration.max_drop.value_or(0)));
    value("--score", calibration.score_command);
  }
  return words;
}

}  // namespace

CommandPrinter command_printer(const ConvertOptions& flags, const CompileOptions& parsed, const Path& output,
                               Dialect source) {
  const Format& source_format = format_of(source);
  const std::string extension = source_format.exporter ? std::string(source_format.extension) : extension_of(output);
  const std::string tail = (output.parent_path() / output.stem()).string() + "_tail" + extension;
  return [flags, parsed, output, tail](const CompileOptions& options) {
    ConvertOptions changed = updated(flags, parsed, options);
    if (options.has_tail && changed.tail.empty()) changed.tail = tail;
    if (parsed.is_target_chosen && !options.is_target_chosen) {
      changed.target.clear();
      changed.output = output.string();  // its extension must now tell the format
    }
    return words_of(changed);
  };
}

Strings with_verify_flags(Strings command, const ConvertOptions& flags) {
  const VerifyOptions& checks = flags.verify;
  const auto add = [&](const char* flag, const std::string& text) {
    if (!text.empty()) command.insert(command.end(), {flag, text});
  };
  for (const std::string& source : checks.data.sources) add("--data", source);
  if (flags.calibration.sources.empty()) {  // otherwise the command has these already
    for (const std::string& steps : checks.data.prepare) add("--prepare", steps);
    add("--tokenizer", checks.data.tokenizer);
    add("--encoder", checks.data.encoder);
  }
  if (checks.samples != VerifyOptions().samples) add("--samples", std::to_string(checks.samples));
  if (checks.tolerance) add("--tolerance", fmt::format("{}", *checks.tolerance));
  add("--on", checks.on);
  add("--against", checks.against);
  add("--via", checks.host.via);
  return command;
}

}  // namespace opfit

#include "advice/remedies.h"

#include <algorithm>
#include <array>

#include "support/words.h"
#include "target/tail.h"

namespace opfit {
namespace {

std::string way_out(const FloatJoins& joins, const Question& question, CompileOptions options) {
  Calibration& calibration = options.calibration;
  const auto can_split = [](const JoinedOutput& output) { return !output.runs.empty(); };
  if (joins.readers.empty() && std::ranges::all_of(joins.outputs, can_split) && !options.has_tail) {
    calibration.split_outputs = true;
    return "To give each part an output of its own, run:\n  " + shell_line(question.command_for(options));
  }
  std::set<int> layers;
  for (const Source& layer : joins.origins) layers.insert(layer.index);
  options.edits.stop_at = layers.empty() ? Strings{} : cut_before(question.source.graph, layers).tensors;
  if (options.edits.stop_at.empty()) return "Bring the channels of the input to one range before the model reads them.";
  options.has_tail = true;
  calibration = {
      .samples = calibration.samples, .max_samples = calibration.max_samples, .preparation = calibration.preparation};
  return "To leave the layers from there on to a second model, for the host, run:\n  " +
         shell_line(question.command_for(options));
}

}  // namespace

std::string with_way_out(const RangeClash& clash, const Question& question, CompileOptions options) {
  return fmt::format("{} {}", clash.what(), way_out(clash.joins, question, std::move(options)));
}

Strings command_that_avoids(const BadLayer& bad, const Question& question, const CompileOptions& options) {
  // The op comes first, since a kernel that is wrong in one layer is likely to be wrong in the next.
  Strings names = {bad.layer.op, bad.layer.node};
  if (bad.cause == "fused") names.insert(names.end(), {bad.layers.front().op, bad.layers.front().node});
  for (const std::string& name : names) {
    if (split_list(name) != Strings{name}) continue;  // --avoid would read it as a list
    CompileOptions avoiding = options;
    avoiding.avoid.push_back(name);
    try {
      if (dry_run(question, avoiding).partition.fits()) return question.command_for(avoiding);
    } catch (const BadInput&) {  // a name that only the converted file has
      continue;
    }
  }
  return {};
}

std::optional<CompileOptions> options_that_keep_accuracy(
    const Profile& target, CompileOptions options, const std::function<bool(const CompileOptions&)>& is_verified) {
  const QuantizeMode failed = options.quantize;
  options.calibration.cache.reset();
  options.edits.io_dtype = DType::unknown;
  if (failed == QuantizeMode::int8 && target.quantization.int16 && options.calibration.samples) {
    options.quantize = QuantizeMode::int16;
    if (is_verified(options)) return options;
  }

  options.calibration = {};
  if (target.quantization.required) options.is_target_chosen = false;
  constexpr std::array kGentler{QuantizeMode::dynamic, QuantizeMode::int8_weights, QuantizeMode::fp16,
                                QuantizeMode::keep};
  const size_t place = std::ranges::find(kGentler, failed) - kGentler.begin();
  for (size_t next = place == kGentler.size() ? 0 : place + 1; next < kGentler.size(); ++next) {
    options.quantize = kGentler.at(next);
    if (is_verified(options)) return options;
  }
  return std::nullopt;
}

CompileOptions in_full_precision(const CompileOptions& options) {
  CompileOptions control{.model_name = options.model_name,
                         .edits = options.edits,
                         .opset = options.opset,
                         .avoid = options.avoid,
                         .is_target_chosen = options.is_target_chosen,
                         .judge_as_quantized = true};
  control.edits.io_dtype = DType::unknown;
  return control;
}

}  // namespace opfit

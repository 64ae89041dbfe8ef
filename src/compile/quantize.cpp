#include "compile/quantize.h"

#include <algorithm>

#include "compile/accuracy_search.h"
#include "compile/calibration.h"
#include "compile/edit.h"
#include "compile/layer_patterns.h"
#include "compile/lower.h"
#include "compile/ports.h"
#include "compile/quantize_weights.h"
#include "compile/wide_layers.h"
#include "formats/common/quantized_layer.h"
#include "formats/formats.h"
#include "ops/shared_weights.h"
#include "passes/match.h"
#include "passes/passes.h"
#include "passes/sparse_inputs.h"
#include "quantize/normalizations.h"
#include "quantize/tied_tables.h"
#include "target/placement.h"

namespace opfit {
namespace {

constexpr size_t kLayersMeasured = 6;
constexpr size_t kLayersShown = 3;

std::function<bool(const Node&)> layers_to_keep_float(const Graph& graph, const Strings& patterns) {
  const auto layers = std::make_shared<const LayerPatterns>(graph);
  for (const std::string& pattern : patterns) {
    bool is_used = false;
    for_each_node(graph, [&](const Node& node) { is_used = is_used || layers->matches(pattern, node); });
    if (!is_used) bad_input("--keep-float \"{}\" matches no layer's name or op, and no module", pattern);
  }
  return [layers, patterns](const Node& node) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) { return layers->matches(pattern, node); });
  };
}

std::function<bool(const Node&)> layers_without_int16(const QuantizeInputs& in) {
  const Format& format = format_of(in.target.format);
  if (!in.target.quantization.required || !format.quantizes_in_types) return nullptr;
  return [&format, &options = in.legalizing.lowering](const Node& layer) {
    return is_refused_in_int16(layer, format, options);
  };
}

Scheme scheme_for(const Graph& graph, const QuantizeInputs& in) {
  const Profile& target = in.target;
  const CompileOptions& options = in.options;
  const QuantizationNeeds& needs = target.quantization;
  const bool is_wide = options.quantize == QuantizeMode::int16;
  if (is_wide && !needs.int16) bad_input("{} has no 16-bit activations; use --quantize int8", target.name);
  return {.coverage = needs.coverage,
          .width = is_wide ? Width::int16 : Width::int8,
          .byte_dtype = needs.activations,
          .per_channel_conv = needs.per_channel_conv,
          .per_channel_dense = needs.per_channel_dense,
          .int16_allowed = needs.int16,
          .float_allowed = !needs.required,
          .has_any_function = needs.required && !format_of(target.format).quantizes_in_types,
          .split_outputs = options.calibration.split_outputs,
          .refine = options.calibration.refine,
          .integer_inputs = is_integer(io_dtype_for(target, options)),
          .widens_decoding = options.edits.are_ports_settled && options.edits.io_dtype == DType::unknown &&
                             needs.int16 && needs.boundary == DType::int8,
          .keep_float = layers_to_keep_float(graph, options.calibration.keep_float),
          .lacks_int16 = layers_without_int16(in)};
}

// Formats that put Quantize and Dequantize around float ops write these with floats inside, or as several ops.
bool is_composite(const Node& n) {
  return unary_node(n.output(), UnaryFn::rsqrt) || unary_node(n.output(), UnaryFn::mish) ||
         binary_node(n.output(), BinaryFn::squared_difference) || n.as<Recurrent>();
}

// Makes the graph float32, simplified and channels-last. Where every layer is to be quantized, each value that a
// rewrite adds needs a range of its own, so the graph is legalized now, in float. Returns those rewrites.
std::vector<AppliedRewrite> prepare_for_calibration(Graph& graph, const QuantizeInputs& in) {
  remove_quantization(graph);
  widen_half_precision(graph);
  Legalized legalized;
  if (const Format& format = format_of(in.target.format); format.quantizes_in_types) {
    LegalizeOptions options = in.legalizing;
    options.precedes_calibration = true;
    if (options.lowering.why_illegal)
      options.lowering.why_illegal = [&](const Node& node) { return why_illegal_once_quantized(in.target, node); };
    if (in.target.quantization.required) {
      simplify(graph);  // first, so that it finds the functions that these are part of
      use_products_in_norms(graph);
    }
    legalized = legalize(graph, format, options);
    in.blocker.check(legalized.blocked);
  } else if (in.target.quantization.coverage == Coverage::all && in.legalizing.lowering.why_illegal) {
    LegalizeOptions options = in.legalizing;
    options.precedes_calibration = true;
    if (in.target.quantization.required) {
      options.lowering.why_illegal = [&](const Node& node) { return why_illegal_once_quantized(in.target, node); };
      options.avoid = [&given = in.legalizing.avoid](const Node& n) { return is_composite(n) || (given && given(n)); };
    }
    legalized = legalize(graph, format, options);
    in.blocker.check(legalized.blocked);
    set_layout(graph, true);
  } else {
    simplify(graph);
    set_layout(graph, true);
    simplify(graph);
  }
  Problems unknown;
  for_each_node(graph, [&](const Node& node) {
    if (node.is_core()) return;
    unknown.push_back(Problem::at(node, "calibration cannot run it", "Cut the model before it, with --stop-at."));
  });
  in.blocker.check(unknown);
  return std::move(legalized.rewrites);
}

void refuse_float_joins(const Profile& target, const FloatJoins& joins) {
  if (!target.quantization.required || target.fallback != Fallback::none) return;
  if (joins.outputs.empty() && joins.readers.empty()) return;
  const std::string place = joins.origins.empty() ? "an input" : fmt::format("\"{}\"", joins.origins.back().name);
  throw RangeClash(
      fmt::format("values of very different ranges meet in {}. One scale would erase the small ones, and {} has no "
                  "float.",
                  place, target.name),
      joins);
}

// Scores each candidate as the finished model that it would become.
Lifting search_for_accuracy(const Model& model, const Quantizer& quantizer, const Scheme& scheme,
                            const QuantizeInputs& in) {
  const Calibration& calibration = in.options.calibration;
  const auto score = [&](Graph graph) {
    Model candidate = model.clone();
    candidate.graph = std::move(graph);
    set_io_dtype(candidate, in.target, in.options);
    in.blocker.check(lower_model(candidate, in.target, in.legalizing).blocked);
    return calibration.score(candidate);
  };
  return lift_until_accurate(model.graph, quantizer, scheme, {score, *calibration.max_drop, in.target.name});
}

std::string why_all_float(const Lifting& lifting, const QuantizeInputs& in) {
  if (!lifting.names.empty()) return "nothing less stays within --max-drop";
  if (!in.options.calibration.keep_float.empty()) return "--keep-float leaves no layer that can be";
  return fmt::format("no layer has both an integer kernel in {} and a range that a scale can cover", in.target.format);
}

void report_noise(const Quantizer& quantizer, const Graph& quantized, QuantizationReport& report) {
  const std::vector<double> ratios = quantizer.signal_to_noise(quantized);
  for (size_t i = 0; i < ratios.size(); ++i) {
    report.outputs.push_back({.name = quantized.outputs()[i].name, .decibels = ratios[i]});
  }
  for (const LayerNoise& cost : quantizer.costliest_layers(kLayersMeasured)) {
    const Source layer = Problem::at(*cost.node, {}).layer;
    if (report.costliest.size() < kLayersShown)
      report.costliest.push_back({layer.name, layer.op, cost.signal_to_noise});
  }
}

std::vector<SplitOutput> splits_in(const Graph& unsplit, const std::vector<JoinedOutput>& joined) {
  std::vector<SplitOutput> splits;
  for (size_t i = 0; i < unsplit.outputs().size(); ++i) {
    const auto found = std::ranges::find(joined, unsplit.outputs()[i].name, &JoinedOutput::name);
    if (found != joined.end()) splits.push_back({i, found->axis, found->runs.size()});
  }
  return splits;
}

Quantized calibrate_and_quantize(Model& model, const Scheme& scheme, const QuantizeInputs& in) {
  if (!model.entry_points.empty())
    decline("a model with several signatures cannot be calibrated; --quantize dynamic works");
  Quantized result{.rewrites = prepare_for_calibration(model.graph, in)};
  QuantizationReport& report = result.report.emplace();

  const IoMap io_map = with_result_encodings(in.io_map, model.graph);
  const CalibrationData data = calibration_data(model.graph, io_map, in.imported_inputs, in.options, report.data);
  result.samples = {data.count, data.sample};
  report.samples = static_cast<int64_t>(data.count);
  const Quantizer quantizer(model.graph.clone(), scheme, data);
  if (in.options.missed && !quantizer.float_joins().outputs.empty()) in.options.missed->split_outputs = true;
  refuse_float_joins(in.target, quantizer.float_joins());

  const Lifting lifting =
      in.options.calibration.max_drop ? search_for_accuracy(model, quantizer, scheme, in) : Lifting{};
  report.float_score = lifting.float_score;
  report.score = lifting.score;
  report.lifted = lifting.names;

  Graph quantized = quantizer.quantized(lifting.layers);
  look_up_tied_tables(quantized, scheme);
  const Width narrowest = quantizer.narrowest_width(lifting.layers);
  report.mode = to_string(narrowest);
  if (narrowest == Width::float32)
    result.warnings.push_back("the result is all float, and not quantized: " + why_all_float(lifting, in));
  report_noise(quantizer, quantized, report);

  result.split_outputs = splits_in(quantized, quantizer.outputs_to_split());
  quantizer.split_outputs(quantized);
  model.graph = std::move(quantized);
  model.notes.insert(model.notes.end(), quantizer.notes().begin(), quantizer.notes().end());
  result.warnings.insert(result.warnings.end(), quantizer.warnings().begin(), quantizer.warnings().end());
  return result;
}

}  // namespace

std::optional<Precision> lossy_precision(const Model& as_read, QuantizeMode mode) {
  if (mode == QuantizeMode::keep) return std::nullopt;
  if (mode == QuantizeMode::fp16) return Precision::half;
  if (mode != QuantizeMode::none) return Precision::quantized;
  bool removes_rounding = false;
  for_each_node(as_read.graph, [&](const Node& node) { removes_rounding |= is_quantized_layer(node); });
  return removes_rounding ? std::optional(Precision::quantized) : std::nullopt;
}

void convert_to_float32(Model& imported) {
  remove_quantization(imported.graph);
  widen_half_precision(imported.graph);
  for (const Body& entry : imported.entry_points) remove_quantization(*entry.graph);
  mark_shared_weights(imported);  // block-quantized weights have only now become constants
  imported.half_weights = false;
}

Quantized quantize(Model& model, const QuantizeInputs& inputs) {
  const QuantizeMode mode = inputs.options.quantize;
  if (!is_weight_only(mode) && !is_calibrated(mode)) return {};
  const bool is_sparse = has_sparse_input(model.graph);
  const Scheme scheme = scheme_for(model.graph, inputs);

  Quantized result =
      is_calibrated(mode) ? calibrate_and_quantize(model, scheme, inputs) : quantize_weights(model, scheme, inputs);
  if (is_sparse)
    result.warnings.emplace(result.warnings.begin(), "sparse convolutions are not quantized; they stay float32");
  return result;
}

IoMap with_split_outputs(IoMap io_map, const std::vector<SplitOutput>& outputs) {
  size_t added = 0;
  for (PortChange& port : io_map.outputs) {
    const auto split = std::ranges::find(outputs, port.index, &SplitOutput::index);
    port.index += added;
    if (split == outputs.end()) continue;
    port.pieces.resize(split->parts);
    port.split_axis = split->axis;
    added += split->parts - 1;
  }
  return io_map;
}

}  // namespace opfit

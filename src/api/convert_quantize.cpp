#include <algorithm>

#include "api/calibration_data.h"
#include "api/conversion.h"
#include "api/joined_values.h"
#include "api/layer_patterns.h"
#include "api/scoring.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/tflite.h"
#include "passes/passes.h"
#include "quantize/quantizer.h"
#include "quantize/tied_tables.h"
#include "support/words.h"
#include "verify/seeded_sites.h"

namespace opfit {
namespace {

constexpr size_t kLayersMeasured = 6;
constexpr size_t kLayersShown = 3;

Scheme scheme_for(const Conversion& conversion) {
  const CalibrationOptions& options = conversion.options.calibration;
  const QuantizationNeeds& needs = conversion.target.quantization;
  const bool is_wide = conversion.quantize_mode == "int16";
  if (is_wide && !needs.int16) bad_input("{} has no 16-bit activations; use --quantize int8", conversion.target.name);
  const auto layers = std::make_shared<const LayerPatterns>(conversion.model.graph);
  for (const std::string& pattern : options.keep_float) {
    bool is_used = false;
    for_each_node(conversion.model.graph,
                  [&](const Node& node) { is_used = is_used || layers->matches(pattern, node); });
    if (!is_used) bad_input("--keep-float \"{}\" matches no layer's name or op, and no module", pattern);
  }
  return {
      .coverage = needs.coverage,
      .width = is_wide ? Width::int16 : Width::int8,
      .byte_dtype = needs.activations,
      .per_channel_conv = needs.per_channel_conv,
      .per_channel_dense = needs.per_channel_dense,
      .int16_allowed = needs.int16,
      .float_allowed = !needs.required,
      .split_outputs = options.split_outputs,
      .refine = !options.plain,
      .integer_inputs = is_integer(io_dtype_of(conversion)),
      .keep_float =
          [layers, patterns = options.keep_float](const Node& node) {
            return std::any_of(patterns.begin(), patterns.end(),
                               [&](const std::string& p) { return layers->matches(p, node); });
          },
  };
}

// Rewrites make values that need scales of their own, so a format of quantized ops is fitted first, in float.
void prepare_for_calibration(Conversion& conversion) {
  Graph& graph = conversion.model.graph;
  remove_quantization(graph);
  widen_half_precision(graph);
  if (conversion.format.quantizes_in_types) {
    LegalizeOptions options = conversion.legalizing;
    if (options.lowering.why_illegal) {
      options.lowering.why_illegal = [&](const Node& node) {
        return why_illegal_once_quantized(conversion.target, node);
      };
    }
    Legalized legalized = legalize(graph, conversion.format, options);
    conversion.block_on(legalized.blocked);
    conversion.legalized.rewrites = std::move(legalized.rewrites);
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
  conversion.block_on(unknown);
}

void report_width(Width narrowest, Conversion& conversion) {
  conversion.result.quantization->mode = to_string(narrowest);
  if (narrowest != Width::float32) return;
  const CalibrationOptions& options = conversion.options.calibration;
  const std::string cause =
      !conversion.result.quantization->lifted.empty() ? "nothing less stays within --max-drop"
      : !options.keep_float.empty()
          ? "--keep-float leaves no layer that can be"
          : fmt::format("no layer has both an integer kernel in {} and a range that a scale can cover",
                        conversion.format.dialect);
  conversion.result.warnings.push_back("the result is all float, and not quantized: " + cause);
}

void report_noise(const Quantizer& quantizer, const Graph& quantized, Conversion& conversion) {
  QuantizationReport& report = *conversion.result.quantization;
  const std::vector<double> ratios = quantizer.signal_to_noise(quantized);
  for (size_t i = 0; i < ratios.size(); ++i) {
    report.outputs.push_back({.name = quantized.outputs()[i].name, .decibels = ratios[i]});
  }
  for (const LayerCost& cost : quantizer.costliest_layers(kLayersMeasured)) {
    const Source layer = Problem::at(*cost.node, {}).layer;
    if (report.costliest.size() < kLayersShown)
      report.costliest.push_back({layer.name, layer.op, cost.signal_to_noise});
  }
}

void calibrate_and_quantize(Conversion& conversion) {
  Model& model = conversion.model;
  QuantizationReport& report = conversion.result.quantization.emplace();
  const Scheme scheme = scheme_for(conversion);
  if (!model.entry_points.empty())
    decline("a model with several signatures cannot be calibrated; --quantize dynamic works");
  prepare_for_calibration(conversion);
  record_encodings(conversion);

  const CalibrationData data = calibration_data(conversion, report);
  conversion.calibration = {data.count, data.sample};
  const Quantizer quantizer(model.graph.clone(), scheme, data);
  refuse_without_float(conversion, quantizer.float_joins());
  const Quantizer::Lifted lifted = lift_until_accurate(conversion, quantizer, scheme);
  Graph quantized = quantizer.quantized(lifted);
  look_up_tied_tables(quantized, scheme);
  report_width(quantizer.narrowest_width(lifted), conversion);
  report_noise(quantizer, quantized, conversion);
  note_split_outputs(conversion.io_map, quantized, quantizer.outputs_to_split());
  quantizer.split_outputs(quantized);
  model.graph = std::move(quantized);
  model.notes.insert(model.notes.end(), quantizer.notes().begin(), quantizer.notes().end());
  Strings& warnings = conversion.result.warnings;
  warnings.insert(warnings.end(), quantizer.warnings().begin(), quantizer.warnings().end());
}

}  // namespace

InputSpecs input_specs(const Conversion& conversion) {
  InputSpecs specs;
  for (const Port& port : conversion.model.graph.inputs()) {
    specs.push_back({port.name, port.value.type(), specs.size() >= conversion.io_map.inputs.size()});
  }
  return specs;
}

std::string quantize_mode_of(const Conversion& conversion) {
  const ConvertOptions& options = conversion.options;
  const CalibrationOptions& calibration = options.calibration;
  const bool has_data = !calibration.sources.empty() || !calibration.cache.empty() || calibration.blind;
  std::string mode = options.quantize.empty() && has_data ? "int8" : lowercase(options.quantize);
  const Strings modes{"", "int8", "int16", "dynamic", "fp16", "none"};
  if (std::find(modes.begin(), modes.end(), mode) == modes.end()) {
    bad_input("--quantize takes int8, int16, dynamic, fp16 or none, not \"{}\"", options.quantize);
  }
  const bool has_score = !calibration.score_command.empty() || calibration.score;
  if (has_score != calibration.max_drop.has_value()) bad_input("--max-drop and --score go together");
  if (!mode.starts_with("int") && (has_data || has_score || calibration.split_outputs)) {
    bad_input("--calibrate, --max-drop and --split-outputs apply only to --quantize int8 and int16");
  }
  return mode;
}

void quantize(Conversion& conversion) {
  const std::string& mode = conversion.quantize_mode;
  if (mode != "dynamic" && !mode.starts_with("int")) return;
  if (has_sparse_input(conversion.model.graph))
    conversion.result.warnings.emplace_back("sparse convolutions are not quantized; they stay float32");
  conversion.lossy = Precision::quantized;
  conversion.legalizing.lowering.half_weights = HalfWeights::none;
  if (mode != "dynamic") return calibrate_and_quantize(conversion);

  const Scheme scheme = scheme_for(conversion);
  std::vector<Graph*> graphs{&conversion.model.graph};
  for (const Body& entry_graph : conversion.model.entry_points) graphs.push_back(entry_graph.graph.get());
  for (Graph* graph : graphs) {
    widen_half_precision(*graph);
    simplify(*graph);
    set_layout(*graph, true);
    quantize_weights_only(*graph, scheme);
  }
}

}  // namespace opfit

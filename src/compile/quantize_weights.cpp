#include "compile/quantize_weights.h"

#include "compile/calibration.h"
#include "compile/ports.h"
#include "ops/block_quantized.h"
#include "passes/passes.h"
#include "quantize/weights_only.h"
#include "support/words.h"

namespace opfit {
namespace {

bool has_four_bit_weights(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) {
    const BlockWeights* weights = block_weights_of(node.op);
    found = found || (weights != nullptr && weights->bits() == 4);
  });
  return found;
}

void describe_four_bits(const WeightSummary& summary, Model& model, Quantized& result) {
  if (summary.in_four_bits > 0) {
    const auto total = static_cast<double>(summary.in_four_bits + summary.in_eight_bits);
    model.notes.push_back(fmt::format("{:.0f}% of the quantized weights have 4 bits, and the others 8.",
                                      100 * static_cast<double>(summary.in_four_bits) / total));
  } else if (!has_four_bit_weights(model.graph)) {
    result.warnings.emplace_back(
        "no weights got 4 bits: those are for large dense layers and embeddings whose width is a multiple of 32");
  }
}

}  // namespace

Quantized quantize_weights(Model& model, const Scheme& scheme, const QuantizeInputs& in) {
  const QuantizeMode mode = in.options.quantize;
  const WeightScheme weights{.bits = mode == QuantizeMode::int4 ? 4 : 8,
                             .zero_points = in.target.quantization.block_zero_points,
                             .rounds_inputs = mode != QuantizeMode::int8_weights,
                             .int8 = scheme};
  std::vector<Graph*> graphs{&model.graph};
  for (const Body& entry : model.entry_points) graphs.push_back(entry.graph.get());
  for (Graph* graph : graphs) {
    // 8-bit weights go to 4 bits by way of float. Rounding 4-bit ones again would only add error.
    if (weights.bits == 4 && !has_four_bit_weights(*graph)) remove_quantization(*graph);
    widen_half_precision(*graph);
  }

  Quantized result;
  CalibrationData data{.progress = in.options.calibration.progress};
  if (in.options.calibration.samples) {
    QuantizationReport& report = result.report.emplace(QuantizationReport{.mode = to_string(mode)});
    const IoMap io_map = with_result_encodings(in.io_map, model.graph);
    data = calibration_data(model.graph, io_map, in.imported_inputs, in.options, report.data);
    result.samples = {data.count, data.sample};
  }
  const WeightSummary summary = quantize_weights_only(graphs, weights, data);
  result.weight_bytes = summary.in_four_bits / 2 + summary.in_eight_bits;
  if (result.report) result.report->samples = static_cast<int64_t>(summary.samples);
  if (summary.samples == 0) result.report.reset();
  if (weights.bits == 4) describe_four_bits(summary, model, result);
  return result;
}

StoredWeights stored_weights(const Graph& graph) {
  StoredWeights stored;
  ValueSet seen;
  for_each_node(graph, [&](const Node& node) {
    for (const Value x : node.inputs) {
      if (!x || !x.is_constant() || !seen.insert(x).second) continue;
      if (is_large_float_constant(x)) stored.floats += x.constant().count();
      const bool is_narrow = is_four_bit(x.dtype()) || x.dtype() == DType::int8 || x.dtype() == DType::uint8;
      if (is_narrow) stored.integer_bytes += x.constant().byte_count();
    }
  });
  return stored;
}

void check_weights_stay_quantized(const StoredWeights& before, const Graph& lowered, const Profile& target,
                                  QuantizeMode mode, Quantized& quantized) {
  constexpr int64_t kFewOneIn = 10;
  const StoredWeights after = stored_weights(lowered);
  // Both signs must show. Integers also shrink where copies are merged, and floats grow where a rewrite adds a table.
  const int64_t lost = quantized.weight_bytes - after.integer_bytes;
  const int64_t unpacked = after.floats - before.floats;
  if (kFewOneIn * lost <= quantized.weight_bytes || kFewOneIn * unpacked <= after.integer_bytes) return;

  const bool takes_half = target.fallback != Fallback::none && !target.quantization.required;
  const std::string way_out = fmt::format("--calibrate quantizes the activations too{}",
                                          takes_half ? ", and --quantize fp16 halves the file" : "");
  require(kFewOneIn * after.integer_bytes > unpacked,
          "{} cannot run these layers with integer weights and float activations, so --quantize {} would leave the "
          "weights in float32 and the file as large. {}",
          target.name, mode, way_out);
  quantized.warnings.push_back(
      fmt::format("{} are stored as float32, since {} cannot run their layers with integer weights and float "
                  "activations. {}",
                  counted(unpacked, "weight"), target.name, way_out));
}

}  // namespace opfit

#include "quantize/tied_tables.h"

#include <algorithm>
#include <cmath>

#include "passes/match.h"

namespace opfit {
namespace {

// Whether `rows` is `table` quantized, per tensor or per row. The table may itself be off by `slack`.
bool is_rounding_of(const Tensor& rows, const Tensor& table, float slack) {
  const Quantization& grid = rows.quantization();
  if (rows.shape() != table.shape() || (grid.is_per_axis() && grid.axis != 0)) return false;
  if (std::ranges::count(grid.zero_points, 0) != std::ssize(grid.zero_points)) return false;
  const std::span<const int8_t> steps = rows.values<int8_t>();
  const std::span<const float> values = table.values<float>();
  const auto width = static_cast<size_t>(table.shape()[1]);
  for (size_t i = 0; i < values.size(); ++i) {
    const float scale = grid.scales[grid.is_per_axis() ? i / width : 0];
    if (!(std::abs(static_cast<float>(steps[i]) * scale - values[i]) <= scale + slack)) return false;
  }
  return true;
}

// Finds int8 MatMul weights that are a quantized copy of the table, and returns them with the table's order of axes.
std::optional<Tensor> rounded_twin(const Graph& graph, Value table) {
  const Tensor given = (table.is_constant() ? table : source_of(table)).constant();
  const float slack = given.quantization().empty() ? 0 : std::ranges::max(given.quantization().scales);
  for (const Node* node : graph.nodes()) {
    const auto* product = node->as<MatMul>();
    if (!product || !node->input(1).made_by<Dequantize>()) continue;
    const Value stored = source_of(node->input(1));
    if (!stored.is_constant() || stored.dtype() != DType::int8 || stored.rank() != 2) continue;
    if (stored.constant().count() != given.count()) continue;
    const Tensor rows = product->transpose_b ? stored.constant() : stored.constant().transposed({1, 0});
    if (is_rounding_of(rows, given.real(), slack)) return rows;
  }
  return std::nullopt;
}

}  // namespace

void look_up_tied_tables(Graph& graph, const Scheme& scheme) {
  if (!scheme.float_allowed) return;  // the scales of the rows are applied in float
  for (Node* node : graph.nodes()) {
    const auto* lookup = node->erased ? nullptr : node->as<Gather>();
    if (!lookup || lookup->axis != 0 || lookup->batch_dims != 0) continue;
    if (scheme.keep_float && scheme.keep_float(*node)) continue;
    const Value table = node->input(0);
    if (!is_weights(table) || table.dtype() != DType::float32 || table.rank() != 2) continue;
    const std::optional<Tensor> rows = rounded_twin(graph, table);
    if (!rows) continue;

    Builder b;
    const Floats& scales = rows->quantization().scales;
    const Value steps = b.constant(rows->with_quantization(Quantization::per_tensor(1, 0)), table.name());
    const Value each = b.constant(Tensor::of_floats(scales).reshaped({std::ssize(scales), 1}));
    const Value scale = scales.size() == 1 ? b.scalar(scales[0]) : b.add(*lookup, {each, node->input(1)});
    b.apply(graph, *node, b.times(b.dequantize(b.add(*lookup, {steps, node->input(1)})), scale));
  }
  graph.prune();
}

}  // namespace opfit

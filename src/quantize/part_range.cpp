#include "quantize/part_range.h"

#include <algorithm>
#include <cmath>

#include "passes/match.h"
#include "quantize/summary.h"

namespace opfit {

PartRange hull(const PartRange& a, const PartRange& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.is_index || b.is_index};
}

PartRange hull_of(const std::vector<PartRange>& each, const Ints& indices) {
  PartRange all = each.at(indices.at(0));
  for (const int64_t index : indices) all = hull(all, each[index]);
  return all;
}

std::vector<PartRange> channel_bounds(const Statistics& seen) {
  std::vector<PartRange> bounds;
  for (size_t c = 0; c < seen.channels(); ++c) bounds.push_back({seen.channel_low[c], seen.channel_high[c]});
  return bounds;
}

std::vector<PartRange> constant_bounds(Value constant, int axis) {
  const Tensor values = *known_values(constant);
  Statistics seen;
  Summary(values.transposed(Perm::moving(values.rank(), axis, values.rank() - 1)), true).add_to(seen);
  return channel_bounds(seen);
}

bool is_elementwise_arithmetic(const Node& n) { return n.as<Unary>() || n.as<Clip>() || n.as<Binary>(); }

bool is_probability(const Node& n) {
  return unary_node(n.output(), UnaryFn::sigmoid) || (n.as<Softmax>() && !n.as<Softmax>()->log);
}

// Runs the op on a grid of points in its operands' ranges, including the ends and the point nearest to zero.
std::optional<PartRange> result_bounds(const Node& n, const std::vector<PartRange>& operands) {
  const int steps = operands.size() == 1 ? 64 : 1;
  const auto points_of = [&](const PartRange& part) {
    Floats points{std::clamp(0.0F, part.low, part.high)};
    for (int i = 0; i <= steps; ++i) points.push_back(std::lerp(part.low, part.high, static_cast<float>(i) / steps));
    return Tensor::of_floats(points);
  };
  Tensors grid{points_of(operands.front())};
  if (const auto* op = n.as<Binary>()) {
    using B = BinaryFn;
    if (op->fn == B::floor_mod || op->fn == B::trunc_mod || op->fn == B::squared_difference) return std::nullopt;
    const Tensor second = points_of(operands.back());
    grid = {grid[0].reshaped({grid[0].count(), 1}), second.reshaped({1, second.count()})};
  }
  const Floats results = n.op.run(grid)[0].floats();
  if (!std::ranges::all_of(results, [](float x) { return std::isfinite(x); })) return std::nullopt;
  return PartRange{std::ranges::min(results), std::ranges::max(results)};
}

}  // namespace opfit

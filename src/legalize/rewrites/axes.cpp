#include "passes/layout/axes.h"

#include <algorithm>

#include "legalize/rewrites/parts.h"

// Rewrites to the same op at a lower rank, or along another axis.
namespace opfit {
namespace {

bool is_elementwise(const Node& n) {
  return n.as<Unary>() || n.as<Clip>() || n.as<Cast>() || n.as<Binary>() || n.as<Select>() || n.as<Quantize>() ||
         n.as<Dequantize>();
}

bool has_scales_per_axis(const Node& n) {
  return n.output().quantization().is_per_axis() ||
         std::any_of(n.inputs.begin(), n.inputs.end(), [](Value x) { return x.quantization().is_per_axis(); });
}

// Merges neighbouring axes along which the same inputs are broadcast.
Outcome merge_elementwise_axes(Builder& b, const Node& n) {
  if (!is_elementwise(n) || n.output().rank() <= kPlainRank || has_scales_per_axis(n)) return Outcome::no_match();
  const Shape& shape = n.output().shape();
  std::vector<Shape> merged(n.inputs.size());
  std::vector<bool> previous;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) continue;
    std::vector<bool> whole;
    bool is_certain = true;
    for (const Value x : n.inputs) {
      whole.push_back(x.dim(axis) != 1);
      is_certain = is_certain && (x.dim(axis) == 1 || x.dim(axis) == shape[axis]);
    }
    for (size_t i = 0; i < n.inputs.size(); ++i) {
      if (!is_certain || whole != previous) merged[i].emplace_back(1);
      merged[i].back() = merged[i].back() * n.inputs[i].dim(axis);
    }
    previous = is_certain ? whole : std::vector<bool>();
  }
  if (merged[0].size() == shape.size()) return Outcome::no_match();
  Values inputs;
  for (size_t i = 0; i < n.inputs.size(); ++i) inputs.push_back(b.reshape(n.inputs[i], merged[i]));
  return b.reshape(b.add(n.op, inputs, n.result_encoding()), shape);
}

// The axis of an op that works along just one.
std::optional<int> working_axis(const Node& n) {
  if (const auto* op = n.as<Softmax>()) return op->axis;
  if (const auto* op = n.as<ArgReduce>()) return op->axis;
  if (const auto* op = n.as<CumSum>()) return op->axis;
  if (const auto* op = n.as<TopK>()) return op->axis;
  if (const auto* op = n.as<Concat>()) return op->axis;
  if (const auto* op = n.as<Reduce>(); op && op->axes.size() == 1) return op->axes[0];
  if (const auto* op = n.as<Normalize>(); op && op->axes.size() == 1) return op->axes[0];
  return std::nullopt;
}

Values reshaped_as_outputs(Builder& b, Values results, const Node& n) {
  for (size_t i = 0; i < results.size(); ++i) results[i] = b.reshape(results[i], n.output(i).shape());
  return results;
}

Outcome merge_other_axes(Builder& b, const Node& n) {
  const std::optional<int> axis = working_axis(n);
  const int rank = n.output().rank();
  if (!axis || rank <= kPlainRank) return Outcome::no_match();
  const bool is_last = *axis == rank - 1;
  Values inputs;
  for (const Value x : n.inputs) {
    const Value folded = around_axis(b, x, *axis);
    inputs.push_back(is_last ? b.squeeze(folded, {2}) : folded);
  }
  const Op op = *n.op.permuted(Perm::moving(rank, *axis, 1), n.input_types());
  return reshaped_as_outputs(b, b.add_all(op, inputs, n.result_encoding()), n);
}

Outcome move_axis_last(Builder& b, const Node& n) {
  const std::optional<int> axis = working_axis(n);
  const int rank = n.output().rank();
  if (!axis || *axis == rank - 1 || n.as<Concat>()) return Outcome::no_match();
  const Perm p = Perm::moving(rank, *axis, -1);
  Values results = b.add_all(*n.op.permuted(p, n.input_types()), {b.transpose(n.input(0), p)}, n.result_encoding());
  for (Value& result : results) result = b.transpose(result, p.inverse());
  return results;
}

Outcome reduce_axis_by_axis(Builder& b, const Reduce& op, const Node& n) {
  if (op.axes.size() < 2 || n.output().rank() <= kPlainRank || is_quantized(n)) return Outcome::no_match();
  Value x = n.input(0);
  for (const int64_t axis : op.axes) {
    x = on_axis(b, x, static_cast<int>(axis), [&](Value folded) { return b.reduce(op.fn, folded, {1}); });
  }
  return x;
}

// A norm over several axes is one over the rows of a matrix.
Outcome normalize_rows(Builder& b, const Normalize& op, const Node& n) {
  if (op.axes.size() < 2) return Outcome::no_match();
  Ints order = axis_range(0, n.output().rank());
  const auto first = std::stable_partition(order.begin(), order.end(),
                                           [&](int64_t axis) { return std::ranges::count(op.axes, axis) == 0; });
  const Value x = b.transpose(n.input(0), Perm(order));
  const auto middle = x.shape().begin() + (first - order.begin());
  const Value rows = b.reshape(x, {product({x.shape().begin(), middle}), product({middle, x.shape().end()})});
  const Value y = b.add(Normalize{{1}, op.epsilon, op.norm}, rows, n.result_encoding());
  return b.transpose(b.reshape(y, x.shape()), Perm(order).inverse());
}

Outcome move_axis_by_axis(Builder& b, const Node& n) {
  if (!n.as<Slice>() && !n.as<Pad>() && !n.as<Tile>() && !n.as<Broadcast>()) return Outcome::no_match();
  if (n.output().rank() <= kPlainRank) return Outcome::no_match();
  Value x = n.input(0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    x = on_axis(b, x, axis, [&](Value folded) {
      if (const auto* op = n.as<Slice>()) return b.slice(folded, 1, op->ranges[axis]);
      if (const auto* op = n.as<Tile>()) return b.add(Tile{{1, op->repeats[axis], 1}}, folded);
      if (const auto* op = n.as<Pad>()) {
        return b.add(Pad{{0, op->before[axis], 0}, {0, op->after[axis], 0}, op->mode, op->value}, folded);
      }
      return b.add(Broadcast{{folded.dim(0), n.output().dim(axis), folded.dim(2)}}, folded);
    });
  }
  return x;
}

// Lowers a Transpose's rank: merges axes that stay neighbours, and drops those of size 1.
Outcome merge_transposed_axes(Builder& b, const Transpose& op, const Node& n) {
  const Value x = n.input(0);
  const Ints moving = order_of_elements(x.shape(), op.perm);
  Ints in_order = moving;
  std::sort(in_order.begin(), in_order.end());

  Shape merged;
  Ints leaders;  // the first axis of each group
  for (size_t i = 0; i < in_order.size(); ++i) {
    const auto place = std::find(moving.begin(), moving.end(), in_order[i]);
    if (i == 0 || place == moving.begin() || *(place - 1) != in_order[i - 1]) {
      leaders.push_back(in_order[i]);
      merged.emplace_back(1);
    }
    merged.back() = merged.back() * x.shape()[in_order[i]];
  }
  if (std::ssize(merged) == x.rank()) return Outcome::no_match();
  Ints order;
  for (const int64_t axis : moving) {
    const auto leader = std::find(leaders.begin(), leaders.end(), axis);
    if (leader != leaders.end()) order.push_back(leader - leaders.begin());
  }
  return b.reshape(b.transpose(b.reshape(x, merged), Perm(order)), n.output().shape());
}

// Moves one axis forward at a time. Each move swaps two blocks of axes, so it is a Transpose of rank 4.
Outcome transpose_in_steps(Builder& b, const Transpose& op, const Node& n) {
  Value x = n.input(0);
  if (x.rank() <= kPlainRank) return Outcome::no_match();
  Ints order = axis_range(0, x.rank());
  for (int place = 0; place < x.rank(); ++place) {
    const auto from = std::find(order.begin(), order.end(), op.perm[place]) - order.begin();
    if (from == place) continue;
    Shape shape = x.shape();
    const auto at = shape.begin();
    const Value blocks = b.reshape(x, {product({at, at + place}), product({at + place, at + from}), shape[from],
                                       product({at + from + 1, shape.end()})});
    std::rotate(at + place, at + from, at + from + 1);
    std::rotate(order.begin() + place, order.begin() + from, order.begin() + from + 1);
    x = b.reshape(b.transpose(blocks, {0, 2, 1, 3}), shape);
  }
  return x;
}

Outcome merge_batch_axes(Builder& b, const MatMul& op, const Node& n) {
  const Shape& shape = n.output().shape();
  if (shape.size() <= kPlainRank) return Outcome::no_match();
  const Shape batch(shape.begin(), shape.end() - 2);
  Values inputs = n.inputs;
  for (Value& x : std::span(inputs).first(2)) {
    if (x.rank() == 2) continue;
    Shape whole = batch;
    whole.insert(whole.end(), {x.dim(-2), x.dim(-1)});
    x = b.reshape(b.add(Broadcast{whole}, x), {product(batch), x.dim(-2), x.dim(-1)});
  }
  return b.reshape(b.add(op, inputs, n.result_encoding()), shape);
}

}  // namespace

Rewrites axis_rewrites() {
  return {
      {"merge-elementwise-axes", Fidelity::bit_exact, nullptr, merge_elementwise_axes},
      {"merge-other-axes", Fidelity::bit_exact, nullptr, merge_other_axes},
      {"move-axis-last", Fidelity::bit_exact, nullptr, move_axis_last},
      {"move-axis-by-axis", Fidelity::bit_exact, nullptr, move_axis_by_axis},
      rewrite<Reduce, reduce_axis_by_axis>("reduce-axis-by-axis", Fidelity::up_to_rounding),
      rewrite<Normalize, normalize_rows>("normalize-rows", Fidelity::up_to_rounding),
      rewrite<Transpose, merge_transposed_axes>("merge-transposed-axes", Fidelity::bit_exact),
      rewrite<Transpose, transpose_in_steps>("transpose-in-steps", Fidelity::bit_exact),
      rewrite<MatMul, merge_batch_axes>("merge-batch-axes", Fidelity::up_to_rounding),
  };
}

}  // namespace opfit

#include "formats/torch/import/call.h"

namespace opfit::torch {
namespace {

// No axes means all of them.
Ints reduced_axes(Call& c) {
  const int rank = c.self().rank();
  const Ints given = c.integers("dim");
  return given.empty() || rank == 0 ? axis_range(0, rank) : sorted_axes(given, rank);
}

Value unless_kept(Builder& b, Call& c, Value reduced, const Ints& axes) {
  return c.flag("keepdim") ? reduced : b.squeeze(reduced, axes);
}

template <ReduceFn Fn>
Outcome import_reduce(Builder& b, Call& c) {
  return b.reduce(Fn, c.operand("self"), reduced_axes(c), c.flag("keepdim"));
}

// Unlike the others, these two reduce nothing if their list of axes is empty.
template <ReduceFn Fn>
Outcome import_logical_reduce(Builder& b, Call& c) {
  const Ints axes = c.has("dim") && c.integers("dim").empty() ? Ints() : reduced_axes(c);
  return b.reduce(Fn, c.operand("self", DType::boolean), axes, c.flag("keepdim"));
}

Value as_number(Builder& b, Value x) { return x.dtype() == DType::boolean ? b.cast(x, DType::int32) : x; }

template <bool Largest>
Outcome import_arg_extreme(Builder& b, Call& c) {
  const Value x = as_number(b, c.self());
  const Ints axes = reduced_axes(c);
  if (axes.size() == 1) return unless_kept(b, c, b.add(ArgReduce{static_cast<int>(axes[0]), Largest}, x), axes);
  const Value index = b.add(ArgReduce{0, Largest}, b.reshape(x, {-1}));
  return b.reshape(index, Shape(c.flag("keepdim") ? x.rank() : 0, 1));
}

// Of two tensors, of a whole one, or along an axis with the indices.
template <bool Largest>
Outcome import_extreme(Builder& b, Call& c) {
  if (c.has("other")) return import_op(b, c, Largest ? "maximum" : "minimum");
  const Value x = as_number(b, c.self());
  Values results{b.reduce(Largest ? ReduceFn::max : ReduceFn::min, x, reduced_axes(c), c.flag("keepdim"))};
  if (c.wants(1)) results.push_back(import_arg_extreme<Largest>(b, c).values[0]);
  return results;
}

// Returns the variance, or its root, and the mean.
template <bool Root>
Outcome import_spread(Builder& b, Call& c) {
  const Value x = c.self();
  const Ints axes = reduced_axes(c);
  const Value mean = b.reduce(ReduceFn::mean, x, axes);
  const Value centered = b.minus(x, mean);
  Value variance = b.reduce(ReduceFn::mean, b.times(centered, centered), axes);
  if (const double correction = c.number("correction", c.flag("unbiased", true) ? 1 : 0); correction != 0) {
    Dim cells = 1;
    for (const int64_t axis : axes) cells = cells * x.shape()[axis];
    const Value count = b.cast(b.dim(cells), DType::float32);
    variance = b.times(variance, b.cast(b.divide(count, b.relu(b.minus(count, correction))), x.dtype()));
  }
  return Values{unless_kept(b, c, Root ? b.unary(UnaryFn::sqrt, variance) : variance, axes),
                unless_kept(b, c, mean, axes)};
}

Outcome import_vector_norm(Builder& b, Call& c) {
  const Ints axes = reduced_axes(c);
  return unless_kept(b, c, vector_norm(b, c.operand("self"), c.number(c.has("p") ? "p" : "ord", 2), axes), axes);
}

Outcome import_linalg_norm(Builder& b, Call& c) {
  if (c.has("ord") && reduced_axes(c).size() != 1) return refuse("of the matrix norms, only the default is supported");
  return import_vector_norm(b, c);
}

// The largest value is taken out first, so that no exponential overflows. It is clipped, as it may be infinite.
Outcome import_logsumexp(Builder& b, Call& c) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const Value x = c.operand("self");
  const Ints axes = reduced_axes(c);
  const Value largest = b.clip(b.reduce(ReduceFn::max, x, axes), -kLargest, kLargest);
  const Value sum = b.reduce(ReduceFn::sum, b.unary(UnaryFn::exp, b.minus(x, largest)), axes);
  return unless_kept(b, c, b.plus(b.unary(UnaryFn::log, sum), largest), axes);
}

Outcome import_cumsum(Builder& b, Call& c) { return b.add(CumSum{c.axis("dim", c.self().rank())}, c.operand("self")); }

Outcome import_diff(Builder& b, Call& c) {
  const int axis = c.axis("dim", c.self().rank(), -1);
  Values parts;
  for (const char* name : {"prepend", "self", "append"}) {
    if (c.has(name)) parts.push_back(c.operand(name));
  }
  Value x = b.concat(parts, axis);
  const int64_t order = c.integer("n", 1);
  if (order > 64) return refuse("n is {}; at most 64 is allowed", order);
  for (int64_t i = 0; i < order; ++i) {
    const Dim count = x.dim(axis) - 1;
    x = b.binary(c.dtype() == DType::boolean ? BinaryFn::logical_xor : BinaryFn::sub, b.slice(x, axis, 1, count),
                 b.slice(x, axis, 0, count));
  }
  return x;
}

Outcome import_cosine_similarity(Builder& b, Call& c) {
  const Value first = b.broadcast_to(c.operand("x1"), c.tensor("x2").shape());
  const Value second = b.broadcast_to(c.operand("x2"), first.shape());
  const Ints axes{c.axis("dim", first.rank(), 1)};
  const auto unit = [&](Value x) { return b.divide(x, b.maximum(vector_norm(b, x, 2, axes), c.number("eps", 1e-8))); };
  return b.reduce(ReduceFn::sum, b.times(unit(first), unit(second)), axes, false);
}

// [..., P, M] and [..., R, M] -> [..., P, R]
Outcome import_cdist(Builder& b, Call& c) {
  c.ignore({"compute_mode"});
  const Value differences = b.minus(b.unsqueeze(c.tensor("x1"), {-2}), b.unsqueeze(c.tensor("x2"), {-3}));
  return b.squeeze(vector_norm(b, differences, c.number("p", 2), {-1}), {-1});
}

}  // namespace

Value vector_norm(Builder& b, Value x, double order, const Ints& axes) {
  if (order == 2) return b.unary(UnaryFn::sqrt, b.reduce(ReduceFn::sum, b.times(x, x), axes));
  if (order == 0) return b.reduce(ReduceFn::sum, b.cast(b.binary(BinaryFn::not_equal, x, 0), x.dtype()), axes);
  const Value size = b.unary(UnaryFn::abs, x);
  if (order == 1) return b.reduce(ReduceFn::sum, size, axes);
  if (order == kInfinity || order == -kInfinity) return b.reduce(order > 0 ? ReduceFn::max : ReduceFn::min, size, axes);
  return b.binary(BinaryFn::pow, b.reduce(ReduceFn::sum, b.binary(BinaryFn::pow, size, order), axes), 1 / order);
}

Converters reduction_ops() {
  return {
      {"all", import_logical_reduce<ReduceFn::all>},
      {"any", import_logical_reduce<ReduceFn::any>},
      {"argmax", import_arg_extreme<true>},
      {"argmin", import_arg_extreme<false>},
      {"cdist _cdist_forward", import_cdist},
      {"cosine_similarity", import_cosine_similarity},
      {"cumsum", import_cumsum},
      {"diff", import_diff},
      {"linalg_norm", import_linalg_norm},
      {"linalg_vector_norm norm", import_vector_norm},
      {"logsumexp", import_logsumexp},
      {"max amax", import_extreme<true>},
      {"mean", import_reduce<ReduceFn::mean>},
      {"min amin", import_extreme<false>},
      {"prod", import_reduce<ReduceFn::prod>},
      {"std std_mean", import_spread<true>},
      {"sum", import_reduce<ReduceFn::sum>},
      {"var var_mean", import_spread<false>},
  };
}

}  // namespace opfit::torch

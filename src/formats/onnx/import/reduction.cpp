#include <limits>

#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

constexpr std::string_view kReduceAttributes = "axes keepdims noop_with_empty_axes";

Ints reduced_axes(const Node& n) {
  const int rank = n.input(0).rank();
  const Ints axes = listed(n, "axes", 1).value_or(Ints());
  return axes.empty() && !n.attributes.flag("noop_with_empty_axes") ? axis_range(0, rank) : sorted_axes(axes, rank);
}

Value reduced(Builder& b, const Node& n, ReduceFn fn, Value x) {
  const Ints axes = reduced_axes(n);
  return axes.empty() ? x : b.reduce(fn, x, axes, n.attributes.flag("keepdims", true));
}

Value as_real(Builder& b, Value x) { return x.is_float() ? widened(b, x) : b.cast(x, DType::float64); }

template <ReduceFn Fn>
Outcome import_reduce(Builder& b, const Node& n) {
  const Value x = n.input(0);
  if (x.dtype() == DType::boolean) return reduced(b, n, Fn == ReduceFn::max ? ReduceFn::any : ReduceFn::all, x);
  return reduced(b, n, Fn, x);
}

Outcome import_l1(Builder& b, const Node& n) { return reduced(b, n, ReduceFn::sum, b.unary(UnaryFn::abs, n.input(0))); }

Outcome import_sum_square(Builder& b, const Node& n) {
  return reduced(b, n, ReduceFn::sum, b.times(n.input(0), n.input(0)));
}

Outcome import_l2(Builder& b, const Node& n) {
  const Value x = as_real(b, n.input(0));
  return b.cast(b.unary(UnaryFn::sqrt, reduced(b, n, ReduceFn::sum, b.times(x, x))), n.input(0).dtype());
}

Outcome import_log_sum(Builder& b, const Node& n) {
  return b.cast(b.unary(UnaryFn::log, reduced(b, n, ReduceFn::sum, as_real(b, n.input(0)))), n.input(0).dtype());
}

// The maximum to subtract before exp(), clamped to be finite, since infinity minus infinity is NaN.
Value finite_shift(Builder& b, Value largest) {
  const double limit =
      largest.dtype() == DType::float64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  return b.clip(largest, -limit, limit);
}

Outcome import_log_sum_exp(Builder& b, const Node& n) {
  const Ints axes = reduced_axes(n);
  if (axes.empty()) return n.input(0);
  const Value x = as_real(b, n.input(0));
  const Value shift = finite_shift(b, b.reduce(ReduceFn::max, x, axes));
  const Value sum = b.reduce(ReduceFn::sum, b.unary(UnaryFn::exp, b.minus(x, shift)), axes);
  const Value result = b.cast(b.plus(b.unary(UnaryFn::log, sum), shift), n.input(0).dtype());
  return n.attributes.flag("keepdims", true) ? result : b.squeeze(result, axes);
}

template <bool Largest>
Outcome import_arg_reduce(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const int axis = axis_attribute(n, 0);
  const ArgReduce op{axis, Largest};
  const Value index = n.attributes.flag("select_last_index")
                          ? b.minus(b.dim(x.dim(axis) - 1), b.add(op, b.reverse(x, axis)))
                          : b.add(op, x);
  return n.attributes.flag("keepdims", true) ? index : b.squeeze(index, {axis});
}

int axis_input(const Node& n) { return resolve_axis(fixed_int(n.input(1), "the axis"), n.input(0).rank()); }

Outcome import_cum_sum(Builder& b, const Node& n) {
  return b.add(CumSum{axis_input(n), n.attributes.flag("exclusive"), n.attributes.flag("reverse")}, n.input(0));
}

Outcome import_cum_prod(Builder& b, const Node& n) {
  return running_product(b, n.input(0), {axis_input(n), n.attributes.flag("exclusive"), n.attributes.flag("reverse")});
}

// log(exp(p) + exp(q)). Infinities and NaN bypass the arithmetic, where kernels would clamp or lose them.
Value log_add_exp(Builder& b, Value p, Value q) {
  const Value larger = b.select(b.binary(BinaryFn::logical_or, b.less(p, q), b.unary(UnaryFn::is_nan, q)), q, p);
  const Value sum = b.plus(b.unary(UnaryFn::exp, b.minus(p, larger)), b.unary(UnaryFn::exp, b.minus(q, larger)));
  const Value is_finite = b.less(b.unary(UnaryFn::abs, larger), kInfinity);
  return b.select(is_finite, b.plus(b.unary(UnaryFn::log, sum), larger), larger);
}

Outcome import_log_cum_sum_exp(Builder& b, const Node& n) {
  return b.cast(running_total(b, widened(b, n.input(0)), {axis_attribute(n, 0)}, -kInfinity, log_add_exp),
                n.input(0).dtype());
}

// Applies a Softmax-like op along an axis. Before opset 13 (`flattens`), these ops treat all axes from `axis` on as
// one.
Value along(Builder& b, Value x, int64_t given_axis, bool flattens, const std::function<Value(Value, int)>& apply) {
  const int axis = resolve_axis(given_axis, x.rank());
  Ints wide;
  for (int i = axis; flattens && i < x.rank(); ++i) {
    if (x.dim(i) != 1) wide.push_back(i);
  }
  if (wide.size() <= 1) return apply(x, wide.empty() ? axis : static_cast<int>(wide[0]));
  const Shape flat = joined(part_of(x.shape(), 0, axis), {product(part_of(x.shape(), axis, x.rank()))});
  return b.reshape(apply(b.reshape(x, flat), axis), x.shape());
}

int64_t softmax_axis(const Node& n) { return n.attributes.integer("axis", n.version < 13 ? 1 : -1); }

template <bool Log>
Outcome import_softmax(Builder& b, const Node& n) {
  return softmax(b, n.input(0), softmax_axis(n), n.version < 13, Log);
}

Outcome import_hardmax(Builder& b, const Node& n) {
  return along(b, n.input(0), softmax_axis(n), n.version < 13, [&](Value x, int axis) {
    return b.cast(b.equal(b.add(ArgReduce{.axis = axis}, x), positions(b, x.dim(axis), axis, x.rank())), x.dtype());
  });
}

}  // namespace

Value softmax(Builder& b, Value x, int64_t axis, bool flattens, bool log) {
  return along(b, x, axis, flattens, [&](Value flat, int flat_axis) { return b.add(Softmax{flat_axis, log}, flat); });
}

CheckedConverters reduction_ops() {
  return {
      {"ArgMax", import_arg_reduce<true>, "axis keepdims select_last_index"},
      {"ArgMin", import_arg_reduce<false>, "axis keepdims select_last_index"},
      {"CumProd", import_cum_prod, "exclusive reverse"},
      {"CumSum", import_cum_sum, "exclusive reverse"},
      {"Hardmax", import_hardmax, "axis"},
      {"LogCumSumExp", import_log_cum_sum_exp, "axis"},
      {"LogSoftmax", import_softmax<true>, "axis"},
      {"ReduceL1", import_l1, kReduceAttributes},
      {"ReduceL2", import_l2, kReduceAttributes},
      {"ReduceLogSum", import_log_sum, kReduceAttributes},
      {"ReduceLogSumExp", import_log_sum_exp, kReduceAttributes},
      {"ReduceMax", import_reduce<ReduceFn::max>, kReduceAttributes},
      {"ReduceMean", import_reduce<ReduceFn::mean>, kReduceAttributes},
      {"ReduceMin", import_reduce<ReduceFn::min>, kReduceAttributes},
      {"ReduceProd", import_reduce<ReduceFn::prod>, kReduceAttributes},
      {"ReduceSum", import_reduce<ReduceFn::sum>, kReduceAttributes},
      {"ReduceSumSquare", import_sum_square, kReduceAttributes},
      {"Softmax", import_softmax<false>, "axis"},
  };
}

}  // namespace opfit::onnx::importing

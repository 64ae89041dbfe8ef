#include "formats/common/lowering_helpers.h"
#include "formats/onnx/lower/emit.h"

namespace opfit::onnx {
namespace {

Value reduce(Lowering& b, const Reduce& op, Value x, const Type& type) {
  const Attributes keeps{{"keepdims", type.rank() == x.rank()}};
  const auto named = [&](std::string_view name, int axes_input_since = 18) {
    return compute_with_list(b, name, x, type, {"axes", op.axes}, axes_input_since, keeps);
  };
  const auto any = [&](Value flags) {
    return b.less(0, reduce(b, {ReduceFn::sum, op.axes}, b.cast(flags, DType::int32), type.with_dtype(DType::int32)));
  };
  switch (op.fn) {
    case ReduceFn::sum:
      return named("ReduceSum", 13);
    case ReduceFn::mean:
      return named("ReduceMean");
    case ReduceFn::prod:
      return named("ReduceProd");
    case ReduceFn::min:
      return named("ReduceMin");
    case ReduceFn::max:
      return named("ReduceMax");
    case ReduceFn::any:
      return any(x);
    default:
      return b.unary(UnaryFn::logical_not, any(b.unary(UnaryFn::logical_not, x)));
  }
}

bool is_global_pool(const Reduce& op, Value x) {
  return (op.fn == ReduceFn::mean || op.fn == ReduceFn::max) && x.is_float() && x.dtype() != DType::float64 &&
         x.rank() == 4 && op.axes == Ints{2, 3} && x.type().count().low() > 0;
}

Outcome lower_global_pool(Lowering& b, const Reduce& op, const Node& n) {
  if (!is_global_pool(op, n.input(0))) return Outcome::no_match();
  return compute(b, op.fn == ReduceFn::mean ? "GlobalAveragePool" : "GlobalMaxPool", n.inputs, n.output().type());
}

Outcome lower_reduce(Lowering& b, const Reduce& op, const Node& n) {
  return reduce(b, op, n.input(0), n.output().type());
}

Value arg_reduce(Lowering& b, const ArgReduce& op, Value x, const Type& type) {
  const Value places = compute(b, op.largest ? "ArgMax" : "ArgMin", {x}, type.with_dtype(DType::int64),
                               {{"axis", op.axis}, {"keepdims", type.rank() == x.rank()}});
  return stored_as(b, places, {op.index});
}

Outcome lower_arg_reduce(Lowering& b, const ArgReduce& op, const Node& n) {
  return arg_reduce(b, op, n.input(0), n.output().type());
}

// Fuses a reduction and the Reshape that drops its reduced axes into one op with keepdims=0.
Outcome lower_dropping_reduction(Lowering& b, const Reshape& op, const Node& n) {
  const Value kept = n.input(0);
  const auto drops = [&](const Ints& axes) { return without_axes(kept.shape(), axes) == op.shape; };
  if (const auto* reduction = made_only_for_user<Reduce>(kept); reduction && drops(reduction->axes)) {
    const Value x = kept.producer()->input(0);
    if (!is_global_pool(*reduction, x)) return reduce(b, *reduction, x, n.output().type());
  }
  if (const auto* search = made_only_for_user<ArgReduce>(kept); search && drops({search->axis})) {
    return arg_reduce(b, *search, kept.producer()->input(0), n.output().type());
  }
  return Outcome::no_match();
}

Outcome lower_cum_sum(Lowering& b, const CumSum& op, const Node& n) {
  return compute(b, "CumSum", n.inputs, n.output().type(), {{"exclusive", op.exclusive}, {"reverse", op.reverse}},
                 {b.dim(op.axis)});
}

Outcome lower_softmax(Lowering& b, const Softmax& op, const Node& n) {
  Value x = op.beta == 1 ? n.input(0) : b.times(n.input(0), op.beta);
  // Before opset 13, Softmax treats all axes from `axis` on as one, so the axis is moved to the end.
  const int axis = opset(b) < 13 ? x.rank() - 1 : op.axis;
  const Perm swap = Perm::swapping(x.rank(), op.axis, axis);
  x = b.transpose(x, swap);
  return b.transpose(compute(b, op.log ? "LogSoftmax" : "Softmax", {x}, x.type(), {{"axis", axis}}), swap);
}

}  // namespace

LoweringPatterns reduction_patterns() {
  return {lowering_pattern<Reshape, lower_dropping_reduction>(),
          lowering_pattern<Reduce, lower_global_pool>(),
          lowering_pattern<Reduce, lower_reduce>(),
          lowering_pattern<ArgReduce, lower_arg_reduce>(),
          lowering_pattern<CumSum, lower_cum_sum>(),
          lowering_pattern<Softmax, lower_softmax>()};
}

}  // namespace opfit::onnx

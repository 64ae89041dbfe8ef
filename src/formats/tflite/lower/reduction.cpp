#include <cmath>

#include "formats/common/lowering_helpers.h"
#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {
namespace {

struct ReduceKernel {
  std::string_view op;
  DTypes dtypes;
  bool rescales = false;  // a quantized output may have a scale of its own
};

ReduceKernel kernel_for(ReduceFn fn) {
  switch (fn) {
    case ReduceFn::sum:
      return {"SUM", kNumbers | kQuantized, true};
    case ReduceFn::mean:
      return {"MEAN", kNumbers | kQuantized, true};
    case ReduceFn::prod:
      return {"REDUCE_PROD", kNumbers};
    case ReduceFn::min:
      return {"REDUCE_MIN", kNumbers | kBytes | kQuantized};
    case ReduceFn::max:
      return {"REDUCE_MAX", kNumbers | kBytes | kQuantized};
    case ReduceFn::any:
      return {"REDUCE_ANY", kBool};
    case ReduceFn::all:
      break;
  }
  return {"REDUCE_ALL", kBool};
}

Value emit_reduce(Lowering& b, const Reduce& op, const Node& n, bool keep_dims) {
  const ReduceKernel kernel = kernel_for(op.fn);
  expect_one_dtype(kernel.op, n, kernel.dtypes);
  const Value x = n.input(0);
  const Shape shape = keep_dims ? n.output().shape() : without_axes(x.shape(), op.axes);
  const Type type = (kernel.rescales ? n.output() : x).type().with_shape(shape);
  const Value reduced = b.emit(kernel.op, {x, b.ints(op.axes, DType::int32)}, type, {{"keep_dims", keep_dims}});
  return b.convert(reduced, n.output().encoding());
}

Outcome lower_reduce(Lowering& b, const Reduce& op, const Node& n) { return emit_reduce(b, op, n, true); }

// Emits ARG_MAX or ARG_MIN. Unlike the core op, these drop the reduced axis.
Value emit_arg_reduce(Lowering& b, const ArgReduce& op, Value x) {
  if (is_among(x.type(), kInt64)) {  // no int64 kernel: find the extreme, then its first position
    const Value extreme = b.reduce(op.largest ? ReduceFn::max : ReduceFn::min, x, {op.axis});
    return emit_arg_reduce(b, {op.axis, true, op.index}, b.cast(b.equal(x, extreme), DType::int32));
  }
  const std::string_view name = op.largest ? "ARG_MAX" : "ARG_MIN";
  expect_dtype(name, x.type(), kFloat | kInt32 | kBytes | kQBytes);
  const bool wide = op.index == DType::int64;
  const Type type{wide ? DType::int64 : DType::int32, without_axes(x.shape(), {op.axis})};
  return b.cast(b.emit(name, {x, int32_scalar(b, op.axis)}, type, {{"output_type", wide ? "INT64" : "INT32"}}),
                op.index);
}

Outcome lower_arg_reduce(Lowering& b, const ArgReduce& op, const Node& n) {
  return b.unsqueeze(emit_arg_reduce(b, op, n.input(0)), {op.axis});
}

// Fuses a reduction and the Reshape that drops its reduced axes.
Outcome lower_dropped_axes(Lowering& b, const Reshape& op, const Node& n) {
  const Value x = n.input(0);
  if (!x.producer() || x.only_user() != &n) return Outcome::no_match();
  const Outcome fused = attempt([&]() -> Outcome {
    if (const auto* reduce = x.made_by<Reduce>(); reduce && without_axes(x.shape(), reduce->axes) == op.shape) {
      return emit_reduce(b, *reduce, *x.producer(), false);
    }
    if (const auto* arg = x.made_by<ArgReduce>(); arg && without_axes(x.shape(), {arg->axis}) == op.shape) {
      return emit_arg_reduce(b, *arg, x.producer()->input(0));
    }
    return Outcome::no_match();
  });
  return fused ? fused : Outcome::no_match();
}

Outcome lower_cum_sum(Lowering& b, const CumSum& op, const Node& n) {
  expect_one_dtype("CUMSUM", n, kNumbers);
  return b.emit("CUMSUM", {n.input(0), int32_scalar(b, op.axis)}, n.output().type(),
                {{"exclusive", op.exclusive}, {"reverse", op.reverse}});
}

template <Rescale kRescale>
Outcome lower_softmax(Lowering& b, const Softmax& op, const Node& n) {
  const Value x = n.input(0);
  const std::string_view name = op.log ? "LOG_SOFTMAX" : "SOFTMAX";
  if (kRescale == Rescale::always && !x.is_quantized()) return Outcome::no_match();
  if (op.axis != x.rank() - 1) return refuse("the axis is {}; {} works only on the last", op.axis, name);
  if (op.beta != 1 && (op.log || op.beta <= 0)) {
    expect_one_dtype(name, n, kFloat);
    return b.add(Softmax{op.axis, op.log}, b.times(x, op.beta));
  }
  expect_one_dtype(name, n, kFloat | (op.log ? kQBytes : kQuantized));
  const Type& result = n.output().type();
  if (!op.log) return emit_with_fixed_range(b, name, x, result, 0, 1, kRescale, {{"beta", double{op.beta}}});
  if (result.is_quantized() && kRescale != Rescale::always) {
    const double least = result.quantization.scale() * (lowest(result.dtype) - result.quantization.zero_point());
    require(least >= -16, "the output reaches {}; LOG_SOFTMAX stops at -16", least);
  }
  return emit_with_fixed_range(b, name, x, result, -16, 0, kRescale);
}

Outcome lower_normalize(Lowering& b, const Normalize& op, const Node& n) {
  constexpr std::string_view kName = "L2_NORMALIZATION";
  constexpr float kEpsilon = 1e-12F;  // the kernel clamps the norm to at least 1e-6
  const Value x = n.input(0);
  if (op.norm != Norm::l2) return refuse("TFLite has no op that normalizes mean and variance");
  if (op.axes != Ints{x.rank() - 1}) return refuse("the axes are {}; {} works only on the last", op.axes, kName);
  if (std::abs(op.epsilon - kEpsilon) > 1e-3F * kEpsilon) {
    return refuse("epsilon is {}; {} has only {}", op.epsilon, kName, kEpsilon);
  }
  expect_one_dtype(kName, n, kFloat | kQBytes);
  expect_rank(kName, x.rank(), 4);
  return emit_with_fixed_range(b, kName, x, n.output().type(), -1, 1, Rescale::if_fine_enough);
}

Outcome lower_lrn(Lowering& b, const Lrn& op, const Node& n) {
  constexpr std::string_view kName = "LOCAL_RESPONSE_NORMALIZATION";
  expect_image(kName, n.input(0), op.channels_last);
  if (op.size % 2 == 0) return refuse("the size is {}; {} takes only odd ones", op.size, kName);
  expect_one_dtype(kName, n, kFloat);
  return b.emit(kName, {n.input(0)}, n.output().type(),
                {{"radius", op.size / 2},
                 {"bias", double{op.bias}},
                 {"alpha", op.alpha / static_cast<double>(op.size)},
                 {"beta", double{op.beta}}});
}

}  // namespace

LoweringPatterns reduction_patterns() {
  return {lowering_pattern<Reduce, lower_reduce>(),
          lowering_pattern<ArgReduce, lower_arg_reduce>(),
          lowering_pattern<Reshape, lower_dropped_axes>(),
          lowering_pattern<CumSum, lower_cum_sum>(),
          lowering_pattern<Softmax, lower_softmax<Rescale::if_fine_enough>>(),
          lowering_pattern<Normalize, lower_normalize>(),
          lowering_pattern<Lrn, lower_lrn>()};
}

LoweringPatterns coarse_reduction_patterns() { return {lowering_pattern<Softmax, lower_softmax<Rescale::always>>()}; }

}  // namespace opfit::tflite::patterns

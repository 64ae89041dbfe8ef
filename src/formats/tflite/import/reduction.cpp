#include "formats/tflite/import/operands.h"

namespace opfit::tflite::importing {
namespace {

template <ReduceFn Fn>
Outcome import_reduce(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Ints axes = x.rank() == 0 ? Ints() : constant_ints(n, 1);
  return b.reduce(Fn, x, axes, n.attributes.flag("keep_dims"), result_of(n));
}

template <bool Largest>
Outcome import_arg_reduce(Builder& b, const Node& n) {
  const Value x = n.input(0).dtype() == DType::boolean ? b.cast(n.input(0), DType::int32) : n.input(0);
  const int axis = axis_operand(n, 1, x.rank());
  return b.squeeze(b.add(ArgReduce{axis, Largest, n.output().dtype()}, x), {axis});
}

Outcome import_cumsum(Builder& b, const Node& n) {
  const int axis = axis_operand(n, 1, n.input(0).rank());
  return b.add(CumSum{axis, n.attributes.flag("exclusive"), n.attributes.flag("reverse")}, n.input(0), result_of(n));
}

template <bool Log>
Outcome import_softmax(Builder& b, const Node& n) {
  const Softmax op{resolve_axis(-1, n.input(0).rank()), Log, static_cast<float>(n.attributes.number("beta", 1))};
  return b.add(op, n.input(0), result_of(n));
}

Outcome import_l2_normalization(Builder& b, const Node& n) {
  constexpr float kSmallestSumOfSquares = 1e-12F;
  const Normalize op{{resolve_axis(-1, n.input(0).rank())}, kSmallestSumOfSquares, Norm::l2};
  return fused(b, n, b.add(op, n.input(0), result_of(n)));
}

Outcome import_top_k(Builder& b, const Node& n) {
  const Value x = stored_input(b, n, 0);
  const Dim k = single_size(b, n.input(1));
  const Values found = b.add_all(TopK{.axis = resolve_axis(-1, x.rank()), .k = k, .index = DType::int32}, {x});
  return Values{found[0], b.cast(found[1], n.output(1).dtype())};
}

}  // namespace

OpConverters reduction_converters() {
  return {
      {"ARG_MAX", import_arg_reduce<true>},
      {"ARG_MIN", import_arg_reduce<false>},
      {"CUMSUM", import_cumsum},
      {"L2_NORMALIZATION", import_l2_normalization},
      {"LOG_SOFTMAX", import_softmax<true>},
      {"MEAN", import_reduce<ReduceFn::mean>},
      {"REDUCE_ALL", import_reduce<ReduceFn::all>},
      {"REDUCE_ANY", import_reduce<ReduceFn::any>},
      {"REDUCE_MAX", import_reduce<ReduceFn::max>},
      {"REDUCE_MIN", import_reduce<ReduceFn::min>},
      {"REDUCE_PROD", import_reduce<ReduceFn::prod>},
      {"SOFTMAX", import_softmax<false>},
      {"SUM", import_reduce<ReduceFn::sum>},
      {"TOPK_V2", import_top_k},
  };
}

}  // namespace opfit::tflite::importing

#include "formats/tflite/raise/operands.h"

namespace opfit::tflite::raising {
namespace {

template <ReduceFn Fn>
Outcome raise_reduce(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Ints axes = x.rank() == 0 ? Ints() : constant_ints(n, 1);
  return b.reduce(Fn, x, axes, n.attributes.flag("keep_dims"), result_of(n));
}

template <bool Largest>
Outcome raise_arg_reduce(Builder& b, const Node& n) {
  const Value x = n.input(0).kind() == Kind::boolean ? b.cast(n.input(0), Kind::int32) : n.input(0);
  const int axis = axis_operand(n, 1, x.rank());
  return b.squeeze(b.add(ArgReduce{axis, Largest, n.output().kind()}, x), {axis});
}

Outcome raise_cumsum(Builder& b, const Node& n) {
  const int axis = axis_operand(n, 1, n.input(0).rank());
  return b.add(CumSum{axis, n.attributes.flag("exclusive"), n.attributes.flag("reverse")}, n.input(0), result_of(n));
}

template <bool Log>
Outcome raise_softmax(Builder& b, const Node& n) {
  const Softmax op{resolve_axis(-1, n.input(0).rank()), Log, static_cast<float>(n.attributes.number("beta", 1))};
  return b.add(op, n.input(0), result_of(n));
}

Outcome raise_l2_normalization(Builder& b, const Node& n) {
  constexpr float kSmallestSumOfSquares = 1e-12F;
  const Normalize op{{resolve_axis(-1, n.input(0).rank())}, kSmallestSumOfSquares, Norm::l2};
  return fused(b, n, b.add(op, n.input(0), result_of(n)));
}

Outcome raise_top_k(Builder& b, const Node& n) {
  const Value x = stored_input(b, n, 0);
  const Dim k = b.to_dims(n.input(1), true).at(0);
  const Values found = b.add_all(TopK{.axis = resolve_axis(-1, x.rank()), .k = k, .index = Kind::int32}, {x});
  return Values{found[0], b.cast(found[1], n.output(1).kind())};
}

}  // namespace

Mappings reduction_mappings() {
  return {
      {"ARG_MAX", raise_arg_reduce<true>},
      {"ARG_MIN", raise_arg_reduce<false>},
      {"CUMSUM", raise_cumsum},
      {"L2_NORMALIZATION", raise_l2_normalization},
      {"LOG_SOFTMAX", raise_softmax<true>},
      {"MEAN", raise_reduce<ReduceFn::mean>},
      {"REDUCE_ALL", raise_reduce<ReduceFn::all>},
      {"REDUCE_ANY", raise_reduce<ReduceFn::any>},
      {"REDUCE_MAX", raise_reduce<ReduceFn::max>},
      {"REDUCE_MIN", raise_reduce<ReduceFn::min>},
      {"REDUCE_PROD", raise_reduce<ReduceFn::prod>},
      {"SOFTMAX", raise_softmax<false>},
      {"SUM", raise_reduce<ReduceFn::sum>},
      {"TOPK_V2", raise_top_k},
  };
}

}  // namespace opfit::tflite::raising

#include "formats/common/arrays.h"
#include "formats/common/noise.h"
#include "formats/tensorflow/import/families.h"

namespace opfit::tensorflow::importing {
namespace {

template <ReduceFn Fn>
Outcome import_reduce(Builder& b, const Node& n) {
  return b.reduce(Fn, n.input(0), constant_ints(n, 1), n.attributes.flag("keep_dims"));
}

Outcome import_euclidean_norm(Builder& b, const Node& n) {
  const Value squares = b.times(n.input(0), n.input(0));
  return b.unary(UnaryFn::sqrt, b.reduce(ReduceFn::sum, squares, constant_ints(n, 1), n.attributes.flag("keep_dims")));
}

Outcome import_l2_loss(Builder& b, const Node& n) {
  const Value x = n.input(0);
  return b.times(b.reduce(ReduceFn::sum, b.times(x, x), axis_range(0, x.rank()), false), 0.5);
}

template <bool Largest>
Outcome import_arg_reduce(Builder& b, const Node& n) {
  const Value x = n.input(0).dtype() == DType::boolean ? b.cast(n.input(0), DType::int32) : n.input(0);
  const int axis = axis_operand(n, 1, x.rank());
  const DType dtype = type_attribute(n, "output_type", DType::int64);
  const Value found = b.add(ArgReduce{axis, Largest, dtype == DType::int64 ? dtype : DType::int32}, x);
  return b.cast(b.squeeze(found, {axis}), dtype);
}

Outcome import_cumsum(Builder& b, const Node& n) {
  const int axis = axis_operand(n, 1, n.input(0).rank());
  return b.add(CumSum{axis, n.attributes.flag("exclusive"), n.attributes.flag("reverse")}, n.input(0));
}

template <bool Log>
Outcome import_softmax(Builder& b, const Node& n) {
  return b.add(Softmax{resolve_axis(-1, n.input(0).rank()), Log}, n.input(0));
}

// Without `sorted` any order is right, so the sorted one is too.
Outcome import_top_k(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Dim k = single_size(b, n.input(1));
  const Values found = b.add_all(TopK{.axis = resolve_axis(-1, x.rank()), .k = k, .index = DType::int32}, {x});
  return Values{found[0], b.cast(found[1], type_attribute(n, "index_type", DType::int32))};
}

Outcome import_multinomial(Builder& b, const Node& n) {
  const Dim samples = single_size(b, n.input(1));
  return sample_with_replacement(b, n.input(0), samples, type_attribute(n, "output_dtype", DType::int64));
}

Outcome import_cumprod(Builder& b, const Node& n) {
  const int axis = axis_operand(n, 1, n.input(0).rank());
  return running_product(b, n.input(0), {axis, n.attributes.flag("exclusive"), n.attributes.flag("reverse")});
}

}  // namespace

CheckedConverters reduction_converters() {
  return {
      {"All", import_reduce<ReduceFn::all>, "keep_dims"},
      {"Any", import_reduce<ReduceFn::any>, "keep_dims"},
      {"ArgMax", import_arg_reduce<true>, "output_type"},
      {"ArgMin", import_arg_reduce<false>, "output_type"},
      {"Cumprod", import_cumprod, "exclusive reverse"},
      {"Cumsum", import_cumsum, "exclusive reverse"},
      {"EuclideanNorm", import_euclidean_norm, "keep_dims"},
      {"L2Loss", import_l2_loss},
      {"LogSoftmax", import_softmax<true>},
      {"Max", import_reduce<ReduceFn::max>, "keep_dims"},
      {"Mean", import_reduce<ReduceFn::mean>, "keep_dims"},
      {"Min", import_reduce<ReduceFn::min>, "keep_dims"},
      {"Multinomial", import_multinomial, "output_dtype seed seed2"},
      {"Prod", import_reduce<ReduceFn::prod>, "keep_dims"},
      {"Softmax", import_softmax<false>},
      {"Sum", import_reduce<ReduceFn::sum>, "keep_dims"},
      {"TopKV2", import_top_k, "sorted index_type"},
  };
}

}  // namespace opfit::tensorflow::importing

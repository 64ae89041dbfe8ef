#include <algorithm>

#include "formats/openvino/infinity.h"
#include "formats/openvino/lower/spellings.h"

namespace opfit::openvino {
namespace {

constexpr std::pair<ReduceFn, std::string_view> kReductions[] = {
    {ReduceFn::sum, "ReduceSum"}, {ReduceFn::mean, "ReduceMean"},     {ReduceFn::prod, "ReduceProd"},
    {ReduceFn::min, "ReduceMin"}, {ReduceFn::any, "ReduceLogicalOr"}, {ReduceFn::all, "ReduceLogicalAnd"},
    {ReduceFn::max, "ReduceMax"},
};

Outcome lower_reduce(Lowering& b, const Reduce& op, const Node& n) {
  const Value x = n.input(0);
  if (op.fn == ReduceFn::mean && !x.is_float()) {  // the CPU device would round to the nearest
    Dim count = 1;
    for (const int64_t axis : op.axes) count = count * x.dim(static_cast<int>(axis));
    const Value sum = b.reduce(ReduceFn::sum, b.cast(x, Kind::int64), op.axes);
    return b.cast(b.divide(sum, b.dim(count)), x.kind());
  }
  const Layer layer{std::ranges::find(kReductions, op.fn, &std::pair<ReduceFn, std::string_view>::first)->second};
  const auto reduced = [&](Value values) {
    return emit(b, layer, {values, b.ints(op.axes)}, real_result(n), {{"keep_dims", true}});
  };
  if (!x.is_float() || (op.fn != ReduceFn::min && op.fn != ReduceFn::max)) return reduced(x);
  // The maximum of no values is -inf too.
  const auto may_be_empty = [&](int64_t axis) { return x.dim(static_cast<int>(axis)).low() == 0; };
  return may_be_infinite(x) || std::ranges::any_of(op.axes, may_be_empty) ? keeping_infinity(b, x, reduced)
                                                                          : reduced(x);
}

Outcome lower_cum_sum(Lowering& b, const CumSum& op, const Node& n) {
  return emit(b, {"CumSum", 3}, {n.input(0), b.dim(op.axis)}, real_result(n),
              {{"exclusive", op.exclusive}, {"reverse", op.reverse}});
}

template <int kOpset>
Outcome lower_softmax(Lowering& b, const Softmax& op, const Node& n) {
  const Type& type = real_result(n);
  const Value x = op.beta == 1 ? n.input(0) : b.times(n.input(0), op.beta);
  return emit(b, op.log ? Layer{"LogSoftmax", 5} : Layer{"SoftMax", kOpset}, {x}, type, {{"axis", op.axis}});
}

// Where ONEDNN_MAX_CPU_ISA holds an AVX-512 CPU to AVX2, MVN crashes on a length that is no multiple of 8, as that of a
// kernel seldom is. Arithmetic costs next to nothing on weights. OpenVINO would fuse a division into an MVN again.
Outcome lower_standardized_weights(Lowering& b, const Normalize& op, const Node& n) {
  const bool is_kernel = std::ranges::any_of(n.output().users(), [&](const Node* user) {
    return user->type.ends_with("Convolution") && user->optional_input(1) == n.output();
  });
  if (op.norm != Norm::standard || !is_kernel || n.input(0).is_quantized()) return Outcome::no_match();
  const Value centred = b.minus(n.input(0), b.reduce(ReduceFn::mean, n.input(0), op.axes));
  const Value variance = b.plus(b.reduce(ReduceFn::mean, b.times(centred, centred), op.axes), op.epsilon);
  return b.times(centred, b.binary(BinaryFn::pow, variance, -0.5));
}

Outcome lower_normalize(Lowering& b, const Normalize& op, const Node& n) {
  const Values inputs{n.input(0), b.ints(op.axes)};
  if (op.norm == Norm::l2) {
    return emit(b, {"NormalizeL2"}, inputs, real_result(n), {{"eps", op.epsilon}, {"eps_mode", "max"}});
  }
  return emit(b, {"MVN", 6}, inputs, real_result(n),
              {{"eps", op.epsilon}, {"normalize_variance", true}, {"eps_mode", "inside_sqrt"}});
}

}  // namespace

Spellings reduction_spellings() {
  return {spelling<Reduce, lower_reduce>(),
          spelling<CumSum, lower_cum_sum>(),
          spelling<Softmax, lower_softmax<1>>(),
          spelling<Softmax, lower_softmax<8>>(),
          spelling<Normalize, lower_standardized_weights>(),
          spelling<Normalize, lower_normalize>()};
}

}  // namespace opfit::openvino

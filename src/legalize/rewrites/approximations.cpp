#include <algorithm>
#include <cmath>

#include "legalize/rewrites/bounds.h"

// Rewrites that change the results, and so need --approximate.
namespace opfit {
namespace {

using U = UnaryFn;
using B = BinaryFn;

Outcome gelu_by_tanh(Builder& b, const Unary& op, const Node& n) {
  if (op.fn != U::gelu) return Outcome::no_match();
  return b.unary(U::gelu_tanh, n.input(0), n.result_encoding());
}

Outcome gelu_by_sigmoid(Builder& b, const Unary& op, const Node& n) {
  if (op.fn != U::gelu && op.fn != U::gelu_tanh) return Outcome::no_match();
  const Value x = n.input(0);
  const Encoding unit = x.is_quantized() ? spanning(x.dtype(), {0, 255.0 / 256}) : Encoding{};
  return b.binary(B::mul, x, b.unary(U::sigmoid, scaled(b, x, 1.702), unit), n.result_encoding());
}

Outcome erf_by_tanh(Builder& b, const Unary& op, const Node& n) {
  if (op.fn != U::erf || is_quantized(n)) return Outcome::no_match();
  const Value x = n.input(0);
  return b.unary(U::tanh, b.times(x, b.plus(b.times(b.times(x, x), 1.12838 * 0.08943), 1.12838)));
}

// Decomposes a normalization into quantized ops. The variance's range is w * w / 4, the most that values in a range of
// width w can have. A row that uses little of its range has a variance of only a few steps, and loses accuracy.
Outcome normalize_while_quantized(Builder& b, const Normalize& op, const Node& n) {
  if (op.norm != Norm::standard || !is_quantized_per_tensor(n)) return Outcome::no_match();
  const Value x = n.input(0);
  const double width = bounds_of(x).width();
  const auto within = [&](double low, double high) { return spanning(x.dtype(), {low, high}); };
  const Value centred = b.binary(B::sub, x, b.reduce(ReduceFn::mean, x, op.axes), within(-width, width));
  const Value squares = b.binary(B::mul, centred, centred, within(0, width * width));
  const Encoding variances = within(0, width * width / 4 + op.epsilon);
  const Value variance = b.binary(B::add, b.reduce(ReduceFn::mean, squares, op.axes, true, variances), op.epsilon);
  const Value factor = b.unary(U::rsqrt, variance, within(0, 1 / std::sqrt(step_of(variance))));
  return b.binary(B::mul, centred, factor, n.result_encoding());
}

Outcome resize_by_doubling(Builder& b, const Resize& op, const Node& n) {
  if (op.sampling != Sampling::linear) return Outcome::no_match();
  const Shape old_sizes = spatial_part(n.input(0).shape(), op.channels_last);
  Resize first = op;
  Resize rest = op;
  for (size_t i = 0; i < old_sizes.size(); ++i) {
    if (is_less(old_sizes[i] * 2, op.sizes[i]) != true) continue;
    first.sizes[i] = op.coordinates == Coordinates::align_corners ? old_sizes[i] * 2 - 1 : old_sizes[i] * 2;
  }
  if (first.sizes == op.sizes || first.sizes == old_sizes) return Outcome::no_match();
  first.scales = rest.scales = {};
  return b.add(rest, b.add(first, n.input(0)), n.result_encoding());
}

}  // namespace

Rewrites approximate_rewrites() {
  return {
      rewrite<Unary, gelu_by_tanh>("gelu-by-tanh", Fidelity::approximate),
      rewrite<Unary, gelu_by_sigmoid>("gelu-by-sigmoid", Fidelity::approximate),
      rewrite<Unary, erf_by_tanh>("erf-by-tanh", Fidelity::approximate),
      rewrite<Normalize, normalize_while_quantized>("normalize-while-quantized", Fidelity::approximate),
      rewrite<Resize, resize_by_doubling>("resize-by-doubling", Fidelity::approximate),
  };
}

}  // namespace opfit

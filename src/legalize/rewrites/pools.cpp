#include "legalize/rewrites/parts.h"

namespace opfit {
namespace {

double lowest_real(const Type& type) {
  if (is_float(type.dtype)) return -kInfinity;
  if (!type.is_quantized()) return static_cast<double>(lowest(type.dtype));
  return static_cast<double>(lowest(type.dtype) - type.quantization.zero_point()) * type.quantization.scale();
}

// Moves a pool's padding into a Pad. A max pool is padded with the lowest value, which never wins. An average is padded
// with zeros, and then divided by the same average of a padded mask of ones, so that the zeros do not count.
Outcome pad_before_pool(Builder& b, const Pool& op, const Node& n) {
  if (!op.window.is_padded()) return Outcome::no_match();
  const Value x = n.input(0);
  Pool valid = op;
  valid.window = op.window.unpadded();
  if (op.fn == PoolFn::max) {
    return b.add(valid, pad_spatially(b, x, op.window, op.channels_last, lowest_real(x.type())), n.result_encoding());
  }
  if (is_quantized(n)) return Outcome::no_match();
  const auto average = [&](Value y) { return b.add(valid, pad_spatially(b, y, op.window, op.channels_last)); };
  const Shape one_channel = spatial_shape(1, 1, spatial_part(x.shape(), op.channels_last), op.channels_last);
  return b.times(average(x), b.divide(1, average(b.full(one_channel, 1, x.dtype()))));
}

// Pools along one axis at a time, by combining one shifted slice for each tap of the window.
Outcome pool_as_slices(Builder& b, const Pool& op, const Node& n) {
  constexpr int64_t kMostTaps = 64;
  const bool is_max = op.fn == PoolFn::max;
  if (op.window.is_padded() || (!is_max && is_quantized(n))) return Outcome::no_match();
  Value x = n.input(0);
  for (int i = 0; i < op.window.rank(); ++i) {
    if (op.kernel[i] > kMostTaps) return refuse("the window is {} wide, more than {}", op.kernel[i], kMostTaps);
    const int axis = first_spatial_axis(op.channels_last) + i;
    Value combined;
    for (int64_t tap = 0; tap < op.kernel[i]; ++tap) {
      const Value part = b.slice(x, axis, {tap * op.window.dilations[i], n.output().dim(axis), op.window.strides[i]});
      combined = !combined ? part : is_max ? b.maximum(combined, part) : b.plus(combined, part);
    }
    x = combined;
  }
  return is_max ? b.convert(x, n.output().encoding()) : b.times(x, 1 / static_cast<double>(element_count(op.kernel)));
}

Outcome lrn_as_arithmetic(Builder& b, const Lrn& op, const Node& n) {
  constexpr int64_t kMostTaps = 255;
  if (is_quantized(n) || op.size > kMostTaps) return Outcome::no_match();
  const Value x = n.input(0);
  const int axis = channel_axis(x.rank(), op.channels_last);
  Shape before(x.rank(), 0);
  Shape after = before;
  before[axis] = (op.size - 1) / 2;
  after[axis] = op.size / 2;
  const Value squares = b.pad(b.times(x, x), before, after);
  Value sum = b.slice(squares, axis, 0, x.dim(axis));
  for (int64_t tap = 1; tap < op.size; ++tap) sum = b.plus(sum, b.slice(squares, axis, tap, x.dim(axis)));
  const Value base = b.plus(b.times(sum, op.alpha / static_cast<double>(op.size)), op.bias);
  return b.times(x, b.binary(BinaryFn::pow, base, -op.beta));
}

}  // namespace

Rewrites pool_rewrites() {
  return {
      rewrite<Pool, pad_before_pool>("pad-before-pool", Fidelity::up_to_rounding),
      rewrite<Pool, pool_as_slices>("pool-as-slices", Fidelity::up_to_rounding),
      rewrite<Lrn, lrn_as_arithmetic>("lrn-as-arithmetic", Fidelity::up_to_rounding),
  };
}

}  // namespace opfit

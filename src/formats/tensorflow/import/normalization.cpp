#include "formats/common/operands.h"
#include "formats/tensorflow/import/families.h"

namespace opfit::tensorflow::importing {
namespace {

// x * factors + offsets, along the channels.
Value affine(Builder& b, Value x, Value factors, Value offsets, int axis) {
  const auto spread = [&](Value vector) { return b.along_axis(b.cast(vector, x.dtype()), axis, x.rank()); };
  if (!holds_only(factors, 1)) x = b.times(x, spread(factors));
  return holds_only(offsets, 0) ? x : b.plus(x, spread(offsets));
}

// The scale may be null.
Value with_stored_statistics(Builder& b, Value x, Value mean, Value variance, Value scale, Value offset, double epsilon,
                             int axis) {
  Value factors = b.unary(UnaryFn::rsqrt, b.plus(variance, epsilon));
  if (scale) factors = b.times(factors, scale);
  return affine(b, x, factors, b.minus(offset, b.times(mean, factors)), axis);
}

// (x, scale, offset, mean, variance) -> (y, next mean, next variance)
Outcome import_fused_batch_norm(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const int axis = resolve_axis(is_channels_last(n) ? -1 : 1, x.rank());
  const double epsilon = n.attributes.number("epsilon", 1e-4);
  if (!n.attributes.flag("is_training", true))
    return with_stored_statistics(b, x, n.input(3), n.input(4), n.input(1), n.input(2), epsilon, axis);

  Ints others = axis_range(0, x.rank());
  others.erase(others.begin() + axis);
  const Value y = affine(b, b.add(Normalize{others, static_cast<float>(epsilon)}, x), n.input(1), n.input(2), axis);

  const Value precise = b.cast(x, n.input(1).dtype());
  const Value mean = b.reduce(ReduceFn::mean, precise, others);
  const Value squares = b.reduce(ReduceFn::sum, b.binary(BinaryFn::squared_difference, precise, mean), others, false);
  Dim samples = 1;
  for (const int64_t other : others) samples = samples * x.shape()[other];
  const Value variance = b.divide(squares, b.dim(max(samples - 1, 1), squares.dtype()));
  const double share = n.attributes.number("exponential_avg_factor", 1);
  const auto averaged = [&](Value before, Value now) {
    return share == 1 ? now : b.plus(b.times(before, 1 - share), b.times(now, share));
  };
  return Values{y, averaged(n.input(3), b.squeeze(mean, others)), averaged(n.input(4), variance)};
}

// (x, mean, variance, offset, scale), in graphs from 2015.
Outcome import_global_batch_norm(Builder& b, const Node& n) {
  const Value scale = n.attributes.flag("scale_after_normalization") ? n.input(4) : Value();
  return with_stored_statistics(b, n.input(0), n.input(1), n.input(2), scale, n.input(3),
                                n.attributes.number("variance_epsilon"), -1);
}

Outcome import_lrn(Builder& b, const Node& n) {
  const Attributes& options = n.attributes;
  const int64_t size = (Dim(options.integer("depth_radius", 5)) * 2 + 1).value();
  return b.add(Lrn{.size = size,
                   .alpha = static_cast<float>(options.number("alpha", 1) * static_cast<double>(size)),
                   .beta = static_cast<float>(options.number("beta", 0.5)),
                   .bias = static_cast<float>(options.number("bias", 1)),
                   .channels_last = true},
               n.input(0));
}

}  // namespace

CheckedConverters normalization_converters() {
  constexpr std::string_view kBatchNorm = "U epsilon exponential_avg_factor data_format is_training";
  return {
      {"BatchNormWithGlobalNormalization", import_global_batch_norm, "variance_epsilon scale_after_normalization"},
      {"FusedBatchNorm", import_fused_batch_norm, kBatchNorm},
      {"FusedBatchNormV2", import_fused_batch_norm, kBatchNorm},
      {"FusedBatchNormV3", import_fused_batch_norm, kBatchNorm},
      {"LRN", import_lrn, "depth_radius bias alpha beta"},
  };
}

}  // namespace opfit::tensorflow::importing

#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

float epsilon_of(const Node& n, double fallback = 1e-5) {
  return static_cast<float>(n.attributes.number("epsilon", fallback));
}

Value scaled_and_shifted(Builder& b, Value x, Value scale, Value bias) {
  const auto changes = [&](Value operand, double neutral) { return operand && known_scalar(operand) != neutral; };
  if (changes(scale, 1)) x = b.times(x, b.cast(scale, x.dtype()));
  return changes(bias, 0) ? b.plus(x, b.cast(bias, x.dtype())) : x;
}

Value per_channel(Builder& b, Value x, Value scale, Value bias) {
  return scaled_and_shifted(b, x, b.along_axis(scale, 1, x.rank()), b.along_axis(bias, 1, x.rank()));
}

Value mean_square(Builder& b, Value x, const Ints& axes) { return b.reduce(ReduceFn::mean, b.times(x, x), axes); }

// In training mode the statistics are those of the input itself. PyTorch also exports weight standardization this way.
// Returns (normalized, running mean, running variance).
Outcome import_training_batch_norm(Builder& b, const Node& n) {
  const Value x = n.input(0);
  require_least_rank(x, 2);
  if (!n.attributes.flag("spatial", true)) return refuse("in training mode, spatial must be 1");
  Ints axes = axis_range(0, x.rank());
  axes.erase(axes.begin() + 1);
  const Value wide = widened(b, x);
  const Value mean = b.reduce(ReduceFn::mean, wide, axes);
  const double momentum = n.attributes.number("momentum", 0.9);
  const auto running = [&](Value before, Value current) {
    const Value kept = b.times(b.cast(before, wide.dtype()), momentum);
    return b.cast(b.plus(kept, b.times(b.squeeze(current, axes), 1 - momentum)), before.dtype());
  };
  Values results{per_channel(b, b.add(Normalize{axes, epsilon_of(n)}, x), n.input(1), n.input(2)),
                 running(n.input(3), mean), running(n.input(4), mean_square(b, b.minus(wide, mean), axes))};
  results.resize(n.outputs.size());  // runtimes disagree on the two further outputs that opsets before 14 have
  return results;
}

Outcome import_batch_norm(Builder& b, const Node& n) {
  if (n.attributes.flag("training_mode") || n.outputs.size() > 1) return import_training_batch_norm(b, n);
  const Value x = n.input(0);
  const DType precise = x.dtype() == DType::float64 ? DType::float64 : DType::float32;
  const auto parameter = [&](size_t index) { return b.cast(n.input(index), precise); };
  const Value scale = b.divide(parameter(1), b.unary(UnaryFn::sqrt, b.plus(parameter(4), epsilon_of(n))));
  const Value bias = b.minus(parameter(2), b.times(parameter(3), scale));
  // With spatial = 0, the parameters have the shape of one sample.
  return scale.rank() > 1 || x.rank() == 1 ? scaled_and_shifted(b, x, scale, bias) : per_channel(b, x, scale, bias);
}

Outcome import_instance_norm(Builder& b, const Node& n) {
  const Value x = n.input(0);
  require_least_rank(x, 3);
  return per_channel(b, b.add(Normalize{axis_range(2, x.rank()), epsilon_of(n)}, x), n.input(1), n.input(2));
}

Outcome import_group_norm(Builder& b, const Node& n) {
  const Value x = n.input(0);
  require_least_rank(x, 2);
  const Value normal = normalized_groups(b, x, positive_attribute(n, "num_groups"), epsilon_of(n));
  if (n.version < 21) return b.reshape(per_channel(b, normal, n.input(1), n.input(2)), x.shape());
  return per_channel(b, b.reshape(normal, x.shape()), n.input(1), n.input(2));
}

// Returns (normalized, mean, 1 / standard deviation). The last two are removed as dead code if unused.
Values standardized(Builder& b, Value x, const Ints& axes, float epsilon) {
  const Value wide = widened(b, x);
  const Value mean = b.reduce(ReduceFn::mean, wide, axes);
  const Value inverse = b.unary(UnaryFn::rsqrt, b.plus(mean_square(b, b.minus(wide, mean), axes), epsilon));
  return {b.add(Normalize{axes, epsilon}, x), mean, inverse};
}

// Returns (normalized, 1 / root mean square).
Values rms_normalized(Builder& b, Value x, const Ints& axes, float epsilon) {
  const Value wide = widened(b, x);
  const Value inverse = b.unary(UnaryFn::rsqrt, b.plus(mean_square(b, wide, axes), epsilon));
  return {b.cast(b.times(wide, inverse), x.dtype()), inverse};
}

Ints trailing_axes(const Node& n) { return axis_range(axis_attribute(n, -1), n.input(0).rank()); }

Value stashed(Builder& b, const Node& n, Value statistic) {
  return b.cast(statistic, element_dtype(n.attributes.integer("stash_type", 1)));
}

Outcome import_layer_norm(Builder& b, const Node& n) {
  const Values parts = standardized(b, n.input(0), trailing_axes(n), epsilon_of(n));
  return outputs_of(n, {scaled_and_shifted(b, parts[0], n.input(1), n.optional_input(2)), stashed(b, n, parts[1]),
                        stashed(b, n, parts[2])});
}

Outcome import_rms_norm(Builder& b, const Node& n) {
  const Values parts = rms_normalized(b, n.input(0), trailing_axes(n), epsilon_of(n));
  const Value scale = n.input(1);
  return outputs_of(n, {scaled_and_shifted(b, b.cast(parts[0], scale.dtype()), scale, {}), stashed(b, n, parts[1])});
}

Value skip_sum(Builder& b, const Node& n, size_t bias_input) {
  const Value sum = b.plus(n.input(0), n.input(1));
  return n.optional_input(bias_input) ? b.plus(sum, n.input(bias_input)) : sum;
}

Outcome import_skip_layer_norm(Builder& b, const Node& n) {
  const Value sum = skip_sum(b, n, 4);
  const Values parts = standardized(b, sum, {sum.rank() - 1}, epsilon_of(n, 1e-12));
  return outputs_of(n, {scaled_and_shifted(b, parts[0], n.input(2), n.optional_input(3)), parts[1], parts[2], sum});
}

Outcome import_skip_rms_norm(Builder& b, const Node& n) {
  if (wants_output(n, 1)) return refuse("its output for the mean has no defined value");
  const Value sum = skip_sum(b, n, 3);
  const Values parts = rms_normalized(b, sum, {sum.rank() - 1}, epsilon_of(n, 1e-12));
  return outputs_of(n, {scaled_and_shifted(b, parts[0], n.input(2), {}), Value(), parts[1], sum});
}

Outcome import_mean_variance_norm(Builder& b, const Node& n) {
  const Value x = widened(b, n.input(0));
  Ints axes = sorted_axes(n.attributes.integers("axes", {0, 2, 3}), x.rank());
  if (axes.empty()) axes = axis_range(0, x.rank());
  const Value centered = b.minus(x, b.reduce(ReduceFn::mean, x, axes));
  const Value deviation = b.unary(UnaryFn::sqrt, mean_square(b, centered, axes));
  return b.cast(b.divide(centered, b.plus(deviation, epsilon_of(n, 1e-9))), n.input(0).dtype());
}

Outcome import_lp_norm(Builder& b, const Node& n) {
  constexpr float kTiny = 1e-37F;  // keeps a vector of zeros as it is
  const int axis = axis_attribute(n, -1);
  const int64_t p = n.attributes.integer("p", 2);
  if (p == 2) return b.add(Normalize{{axis}, kTiny, Norm::l2}, n.input(0));
  if (p != 1) return refuse("p is {}; allowed are 1 and 2", p);
  const Value x = widened(b, n.input(0));
  const Value norm = b.reduce(ReduceFn::sum, b.unary(UnaryFn::abs, x), {axis});
  return b.cast(b.divide(x, b.maximum(norm, kTiny)), n.input(0).dtype());
}

Outcome import_lrn(Builder& b, const Node& n) {
  const auto number = [&](std::string_view name, double fallback) {
    return static_cast<float>(n.attributes.number(name, fallback));
  };
  return b.add(Lrn{positive_attribute(n, "size"), number("alpha", 1e-4), number("beta", 0.75), number("bias", 1)},
               n.input(0));
}

}  // namespace

CheckedConverters normalization_ops() {
  return {
      {"BatchNormalization", import_batch_norm, "epsilon momentum spatial training_mode is_test"},
      {"GroupNormalization", import_group_norm, "epsilon num_groups stash_type"},
      {"InstanceNormalization", import_instance_norm, "epsilon"},
      {"LRN", import_lrn, "alpha beta bias size"},
      {"LayerNormalization", import_layer_norm, "axis epsilon stash_type"},
      {"LpNormalization", import_lp_norm, "axis p"},
      {"MeanVarianceNormalization", import_mean_variance_norm, "axes epsilon"},
      {"RMSNormalization", import_rms_norm, "axis epsilon stash_type"},
      {"SimplifiedLayerNormalization", import_rms_norm, "axis epsilon stash_type"},
      {"com.microsoft:SkipLayerNormalization", import_skip_layer_norm, "epsilon"},
      {"com.microsoft:SkipSimplifiedLayerNormalization", import_skip_rms_norm, "epsilon"},
  };
}

}  // namespace opfit::onnx::importing

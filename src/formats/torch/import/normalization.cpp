#include <algorithm>

#include "formats/common/arrays.h"
#include "formats/torch/import/call.h"

namespace opfit::torch {
namespace {

Value per_channel(Builder& b, Value x, Value scale, Value bias) {
  if (scale) x = b.times(x, b.along_axis(b.cast(scale, x.dtype()), 1, x.rank()));
  return bias ? b.plus(x, b.along_axis(b.cast(bias, x.dtype()), 1, x.rank())) : x;
}

float epsilon_of(Call& c) { return static_cast<float>(c.number("eps", 1e-5)); }

Value by_running_statistics(Builder& b, Call& c) {
  const DType precise = c.dtype() == DType::float64 ? DType::float64 : DType::float32;
  const Value deviation = b.unary(UnaryFn::sqrt, b.plus(c.operand("running_var", precise), c.number("eps")));
  const Value scale = b.divide(c.has("weight") ? c.operand("weight", precise) : b.like(deviation, 1), deviation);
  const Value shift = b.times(c.operand("running_mean", precise), scale);
  return per_channel(b, c.self(), scale, b.minus(c.has("bias") ? c.operand("bias", precise) : b.like(shift, 0), shift));
}

Value by_own_statistics(Builder& b, Call& c, const Ints& axes) {
  require(!c.has("running_mean"), "it updates its running statistics; call model.eval() before the export");
  return per_channel(b, b.add(Normalize{axes, epsilon_of(c)}, c.self()), c.optional_tensor("weight"),
                     c.optional_tensor("bias"));
}

Outcome import_batch_norm(Builder& b, Call& c) {
  c.ignore({"momentum", "cudnn_enabled"});
  if (!c.flag("training")) return by_running_statistics(b, c);
  Ints axes = axis_range(0, c.self().rank());
  std::erase(axes, 1);
  // Weights are standardized as a batch of one. Without that axis, the others are neighbours.
  if (c.self().dim(0) == 1 && axes.size() > 1) std::erase(axes, 0);
  return by_own_statistics(b, c, axes);
}

Outcome import_instance_norm(Builder& b, Call& c) {
  c.ignore({"momentum", "cudnn_enabled"});
  if (!c.flag("use_input_stats")) return by_running_statistics(b, c);
  return by_own_statistics(b, c, axis_range(2, std::max(c.self().rank(), 2)));
}

Outcome import_group_norm(Builder& b, Call& c) {
  c.ignore({"cudnn_enabled", "N", "C", "HxW"});
  const Value x = c.self();
  const int64_t groups = c.integer(c.has("group") ? "group" : "num_groups");
  require(x.rank() >= 2 && groups > 0, "{} cannot be normalized in {} groups", x.type(), groups);
  const Value normal = b.reshape(normalized_groups(b, x, groups, epsilon_of(c)), x.shape());
  return per_channel(b, normal, c.optional_tensor("weight"), c.optional_tensor("bias"));
}

Ints trailing_axes(Call& c) {
  const int rank = c.self().rank();
  const int64_t count = std::ssize(c.sizes("normalized_shape"));
  require(count > 0 && count <= rank, "it normalizes {} axes of {}", count, c.self().type());
  return axis_range(rank - count, rank);
}

Outcome import_layer_norm(Builder& b, Call& c) {
  c.ignore({"cudnn_enable"});
  Value y = b.add(Normalize{trailing_axes(c), epsilon_of(c)}, c.self());
  if (c.has("weight")) y = b.times(y, c.operand("weight"));
  return c.has("bias") ? b.plus(y, c.operand("bias")) : y;
}

// Halves are widened, and the default epsilon is that of the type in which it computes.
Outcome import_rms_norm(Builder& b, Call& c) {
  const bool is_double = c.dtype() == DType::float64;
  const Value x = b.cast(c.self(), is_double ? DType::float64 : DType::float32);
  const double epsilon = c.number("eps", is_double ? 0x1p-52 : 0x1p-23);
  const Value mean_square = b.reduce(ReduceFn::mean, b.times(x, x), trailing_axes(c));
  const Value y = b.times(x, b.unary(UnaryFn::rsqrt, b.plus(mean_square, epsilon)));
  return c.has("weight") ? b.times(y, c.operand("weight", x.dtype())) : y;
}

// The norm is over all axes but "dim". There, -1 means that none is left out.
Outcome import_weight_norm(Builder& b, Call& c) {
  const Value direction = c.tensor("v");
  Ints axes = axis_range(0, direction.rank());
  if (c.integer("dim", 0) != -1) std::erase(axes, c.axis("dim", direction.rank(), 0));
  return b.times(direction, b.divide(c.operand("g"), vector_norm(b, direction, 2, axes)));
}

}  // namespace

Converters normalization_ops() {
  return {
      {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training", import_batch_norm},
      {"group_norm native_group_norm", import_group_norm},
      {"instance_norm", import_instance_norm},
      {"layer_norm native_layer_norm", import_layer_norm},
      {"rms_norm", import_rms_norm},
      {"_weight_norm _weight_norm_interface", import_weight_norm},
  };
}

}  // namespace opfit::torch

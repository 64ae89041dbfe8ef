#include "formats/common/noise.h"

#include <numbers>

#include "ops/rules.h"

namespace opfit {
namespace {

// The Gumbel-max trick: after this noise is added, the argmax of the logits is a sample from their softmax.
Value with_gumbel_noise(Builder& b, Value logits, const Shape& shape) {
  constexpr double kSmallest = 0x1p-25;  // in place of 0, whose logarithm would rule a class out
  const Value uniform = b.maximum(noise(b, Distribution::uniform, shape), kSmallest);
  const Value exponential = b.unary(UnaryFn::neg, b.unary(UnaryFn::log, uniform));
  return b.minus(b.cast(logits, DType::float32), b.unary(UnaryFn::log, exponential));
}

}  // namespace

Value noise(Builder& b, Distribution distribution, const Shape& shape) {
  return b.add(Random{distribution, shape}, Values{});
}

Value scaled_noise(Builder& b, Distribution distribution, const Shape& shape, double scale, double offset) {
  Value x = noise(b, distribution, shape);
  if (scale != 1) x = b.times(x, scale);
  return offset == 0 ? x : b.plus(x, offset);
}

Value normal_from_uniform(Builder& b, Value for_radius, Value for_angle) {
  const Value never_zero = b.minus(1.0, for_radius);
  const Value radius = b.unary(UnaryFn::sqrt, b.times(b.unary(UnaryFn::log, never_zero), -2.0));
  return b.times(radius, b.unary(UnaryFn::cos, b.times(for_angle, 2 * std::numbers::pi)));
}

Value sample_with_replacement(Builder& b, Value logits, Dim samples, DType index) {
  rules::require_rank(logits.type(), 2, "the table of probabilities");
  const Value scores = with_gumbel_noise(b, b.unsqueeze(logits, {1}), {logits.dim(0), samples, logits.dim(1)});
  return b.squeeze(b.add(ArgReduce{.axis = 2, .index = index}, scores), {2});
}

Value sample_without_replacement(Builder& b, Value logits, Dim samples, DType index) {
  rules::require_rank(logits.type(), 2, "the table of probabilities");
  return b.add_all(TopK{.axis = 1, .k = samples, .index = index}, {with_gumbel_noise(b, logits, logits.shape())})[1];
}

void note_lost_seeds(Model& model, const ImportOptions& options, bool (*is_seeded)(const Node&)) {
  bool found = false;
  for_each_node(model.graph, [&](const Node& node) { found = found || is_seeded(node); });
  if (found && !options.same_format) {
    model.notes.emplace_back("The seeds of random layers are left out, so the result draws other noise on each load.");
  }
}

}  // namespace opfit

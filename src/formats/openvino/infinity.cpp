#include "formats/openvino/infinity.h"

#include <algorithm>
#include <cmath>

namespace opfit::openvino {
namespace {

bool holds_infinity(const Tensor& constant) {
  constexpr int64_t kLargestMask = 1 << 24;  // anything larger is taken for weights
  return constant.count() <= kLargestMask &&
         std::ranges::any_of(constant.floats(), [](float value) { return std::isinf(value); });
}

bool makes_infinity(const Node& node) {
  if (const auto* pad = node.as<Pad>()) return std::isinf(pad->value);
  if (const auto* unary = node.as<Unary>()) return unary->fn == UnaryFn::log;
  return !node.is_core() || !node.bodies.empty();
}

bool passes_infinity(const Node& node) {
  if (const auto* unary = node.as<Unary>()) return unary->fn == UnaryFn::neg || unary->fn == UnaryFn::identity;
  if (const auto* softmax = node.as<Softmax>()) return softmax->log;
  if (const auto* clip = node.as<Clip>()) return clip->low == -kInfinity;
  return node.op.traits().category == OpCategory::movement || node.as<Binary>() || node.as<Select>() ||
         node.as<Cast>() || node.as<Reduce>() || node.as<Pool>() || node.as<CumSum>() || node.as<TopK>() ||
         node.as<ScatterND>() || node.as<ScatterElements>();
}

}  // namespace

bool may_be_infinite(Value x) {
  Values pending{x};
  ValueSet seen;
  while (!pending.empty()) {
    const Value next = pending.back();
    pending.pop_back();
    if (!next.is_float() || !seen.insert(next).second) continue;
    const Node* producer = next.producer();
    if (next.is_constant() ? holds_infinity(next.constant()) : !producer || makes_infinity(*producer)) return true;
    if (producer && passes_infinity(*producer)) {
      pending.insert(pending.end(), producer->inputs.begin(), producer->inputs.end());
    }
  }
  return false;
}

// Reduces x / 2 and doubles the result. No halved finite value equals the lowest float, so that result can only stand
// for -inf, and doubling it overflows to -inf.
Value keeping_infinity(Builder& b, Value x, const std::function<Value(Value)>& take) {
  const Value half = take(b.times(x, 0.5));
  return b.plus(half, half);
}

Value losing_infinity(Builder& b, Value x, Value extreme, bool is_maximum) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  if (x.dtype() != DType::float32 || !may_be_infinite(x)) return extreme;
  return is_maximum ? b.maximum(extreme, -kLargest) : b.minimum(extreme, kLargest);
}

}  // namespace opfit::openvino

#include "passes/match.h"

#include <algorithm>
#include <cmath>

namespace opfit {

bool is_float32(Value x) { return x.dtype() == DType::float32; }

bool is_used_once(Value x) { return !x.is_output() && x.users().size() == 1; }

std::optional<double> scalar_of(Value x) {
  if (!x.is_constant() || x.is_quantized()) return std::nullopt;
  return x.constant().uniform();
}

bool is_near(double value, double expected, double tolerance) {
  return std::abs(value - expected) <= tolerance * std::abs(expected);
}

const Node* unary_node(Value x, UnaryFn fn) {
  const auto* op = x.made_by<Unary>();
  return op != nullptr && op->fn == fn ? x.producer() : nullptr;
}

const Node* binary_node(Value x, BinaryFn fn) {
  const auto* op = x.made_by<Binary>();
  return op != nullptr && op->fn == fn ? x.producer() : nullptr;
}

Value operand_beside(const Node* n, Value known) {
  if (n == nullptr) return {};
  if (n->input(0) == known) return n->input(1);
  return n->input(1) == known ? n->input(0) : Value();
}

Value base_of(Value power, double exponent) {
  const Node* n = binary_node(power, BinaryFn::pow);
  return n != nullptr && scalar_of(n->input(1)) == exponent ? n->input(0) : Value();
}

Value under_root(Value x) { return unary_node(x, UnaryFn::sqrt) ? source_of(x) : base_of(x, 0.5); }

Value under_inverse_root(Value x) {
  if (unary_node(x, UnaryFn::rsqrt)) return source_of(x);
  const Node* quotient = binary_node(x, BinaryFn::div);
  if (quotient != nullptr && scalar_of(quotient->input(0)) == 1.0) return under_root(quotient->input(1));
  return base_of(x, -0.5);
}

std::optional<ConstantStep> constant_step(Value result) {
  const auto* op = result.made_by<Binary>();
  if (op == nullptr || !is_float32(result)) return std::nullopt;
  const bool commutes = op->fn == BinaryFn::add || op->fn == BinaryFn::mul;
  if (!commutes && op->fn != BinaryFn::sub && op->fn != BinaryFn::div) return std::nullopt;

  ConstantStep step{op->fn, result.producer()->input(0), result.producer()->input(1)};
  if (commutes && is_weights(step.x)) std::swap(step.x, step.constant);
  if (!is_weights(step.constant) || is_weights(step.x) || step.x.type() != result.type()) return std::nullopt;
  return step;
}

bool is_moderate(const ConstantStep& step) {
  constexpr float kLargestShift = 1024;
  constexpr float kLargestFactor = 65504;  // float16's largest number, since a device may hold weights in that
  if (!step.constant.is_constant()) return false;
  return std::ranges::all_of(step.constant.constant().values<float>(), [&](float value) {
    if (step.fn == BinaryFn::div) return std::abs(value) >= 1 / kLargestFactor && std::abs(value) <= kLargestFactor;
    return std::abs(value) <= (step.is_shift() ? kLargestShift : kLargestFactor);
  });
}

Affine affine_form(Value result) {
  constexpr int kMostSteps = 4;
  Affine form{result};
  for (int i = 0; i < kMostSteps && (i == 0 || is_used_once(form.x)); ++i) {
    const std::optional<ConstantStep> step = constant_step(form.x);
    const std::optional<double> number = step ? scalar_of(step->constant) : std::nullopt;
    if (!number || *number == 0 || !std::isfinite(*number)) break;
    if (step->fn == BinaryFn::add) form.shift += form.scale * *number;
    if (step->fn == BinaryFn::sub) form.shift -= form.scale * *number;
    if (step->fn == BinaryFn::mul) form.scale *= *number;
    if (step->fn == BinaryFn::div) form.scale /= *number;
    form.x = step->x;
  }
  return form;
}

}  // namespace opfit

#include <algorithm>
#include <cmath>
#include <limits>

#include "legalize/rewrites/bounds.h"
#include "passes/match.h"

// Rewrites elementwise ops, float or quantized, into the few that small devices have.
// Rounding and saturation preserve order, and preserve zero. So the operands of a maximum, and the terms of a sum of
// which at most one is nonzero, can be computed directly in the output's encoding, with nothing rounded twice.
namespace opfit {
namespace {

using U = UnaryFn;
using B = BinaryFn;

bool is_real(const Node& n) { return n.output().is_float() || is_quantized_per_tensor(n); }

Value positive_part(Builder& b, Value x, const Encoding& result) { return b.add(Clip{0, kInfinity}, x, result); }

Outcome leaky_relu_as_prelu(Builder& b, const Unary& op, const Node& n) {
  const Value x = n.input(0);
  if (op.fn != U::leaky_relu || !is_real(n) || x.rank() < 2) return Outcome::no_match();
  Value slope = b.like(x, op.alpha);
  if (x.dim(-1).is_known()) slope = b.broadcast_to(slope, {x.dim(-1)});  // the form that delegates accept
  return b.binary(B::prelu, x, slope, n.result_encoding());
}

// The slope of a LeakyRelu, or those of a PRelu; null for any other node.
Value slopes_of(Builder& b, const Node& n) {
  if (const auto* op = n.as<Unary>(); op && op->fn == U::leaky_relu) return b.like(n.input(0), op->alpha);
  if (const auto* op = n.as<Binary>(); op && op->fn == B::prelu) return n.input(1);
  return {};
}

Outcome slope_as_maximum(Builder& b, const Node& n) {
  if (n.outputs.size() != 1 || !is_real(n)) return Outcome::no_match();
  const Value slopes = slopes_of(b, n);
  const std::optional<Tensor> known = slopes ? known_values(slopes) : std::nullopt;
  if (!known) return Outcome::no_match();
  const std::vector<float> values = known->floats();
  const bool is_gentle = std::all_of(values.begin(), values.end(), [](float slope) { return slope <= 1; });
  if (!is_gentle && !std::all_of(values.begin(), values.end(), [](float slope) { return slope >= 1; })) {
    return Outcome::no_match();
  }
  const Encoding result = n.result_encoding();
  return b.binary(is_gentle ? B::max : B::min, n.input(0), b.binary(B::mul, n.input(0), slopes, result), result);
}

Outcome slope_as_relus(Builder& b, const Node& n) {
  if (n.outputs.size() != 1 || !is_real(n)) return Outcome::no_match();
  const Value slopes = slopes_of(b, n);
  if (!slopes) return Outcome::no_match();
  const Value x = n.input(0);
  const Encoding result = n.result_encoding();
  const Value below = b.minus(x, b.relu(x));
  return b.binary(B::add, positive_part(b, x, result), b.binary(B::mul, below, slopes, result), result);
}

Outcome abs_as_maximum(Builder& b, const Unary& op, const Node& n) {
  if (op.fn != U::abs || !is_real(n)) return Outcome::no_match();
  const Encoding result = n.result_encoding();
  return b.binary(B::max, n.input(0), b.binary(B::mul, n.input(0), -1, result), result);
}

Outcome abs_as_relus(Builder& b, const Unary& op, const Node& n) {
  if (op.fn != U::abs || !is_real(n)) return Outcome::no_match();
  const Encoding result = n.result_encoding();
  return b.binary(B::add, positive_part(b, n.input(0), result), b.relu(b.binary(B::mul, n.input(0), -1, result)),
                  result);
}

// For floats, clips to [0, 6] and divides by 6, since more devices have Relu6 than a Clip to [0, 1]. Quantized values
// mostly need no Clip, because their encoding saturates at those bounds.
Value hard_sigmoid(Builder& b, Value x, double alpha, double beta, const Encoding& result) {
  if (x.is_float()) return b.times(b.clip(b.plus(scaled(b, x, 6 * alpha), 6 * beta), 0, 6), 1.0 / 6);
  return clipped(b, b.binary(B::add, scaled(b, x, alpha), beta, result), 0, 1);
}

Outcome hard_sigmoid_as_ramp(Builder& b, const Unary& op, const Node& n) {
  if (op.fn != U::hard_sigmoid || !is_real(n)) return Outcome::no_match();
  return hard_sigmoid(b, n.input(0), op.alpha, op.beta, n.result_encoding());
}

// The gate has a rounding error only for x between -3 and 3, where it is neither 0 nor 1.
Outcome hard_swish_as_product(Builder& b, const Unary& op, const Node& n) {
  if (op.fn != U::hard_swish || !is_quantized_per_tensor(n)) return Outcome::no_match();
  const Value x = n.input(0);
  const Interval held = bounds_of(x);
  const Value gate = hard_sigmoid(b, x, 1.0 / 6, 0.5, spanning(x.dtype(), {0, std::min(held.high / 6 + 0.5, 1.0)}));
  expect_within_steps(n, std::min(held.magnitude(), 3.0) * step_of(gate) / 2, 2);
  return b.binary(B::mul, x, gate, n.result_encoding());
}

// The difference needs a range only up to the square root of the output's: beyond that the output saturates anyway.
Outcome squared_difference_as_product(Builder& b, const Binary& op, const Node& n) {
  if (op.fn != B::squared_difference || !is_quantized_per_tensor(n)) return Outcome::no_match();
  const Interval x = bounds_of(n.input(0));
  const Interval y = bounds_of(n.input(1));
  const double reach = std::sqrt(std::max(bounds_of(n.output()).high, 0.0));
  const Interval needed{std::max(x.low - y.high, -reach), std::min(x.high - y.low, reach)};
  const Value difference = b.binary(B::sub, n.input(0), n.input(1), spanning(n.input(0).dtype(), needed));
  return b.binary(B::mul, difference, difference, n.result_encoding());
}

Outcome divide_by_reciprocal(Builder& b, const Binary& op, const Node& n) {
  if (op.fn != B::div || !is_real(n)) return Outcome::no_match();
  const std::optional<Tensor> divisors = known_values(n.input(1));
  if (!divisors || divisors->dtype() != DType::float32) return Outcome::no_match();
  std::vector<float> factors = divisors->floats();
  Interval span;
  for (float& factor : factors) {
    if (!std::isnormal(1 / factor)) return refuse("the divisor {} has no reciprocal in float32", factor);
    factor = 1 / factor;
    span = {std::min<double>(span.low, factor), std::max<double>(span.high, factor)};
  }
  const Value x = n.input(0);
  Value reciprocal = b.constant(Tensor::of(divisors->shape(), factors));
  if (x.is_quantized()) {
    reciprocal = b.convert(reciprocal, spanning(x.dtype(), span));
    if (!divisors->uniform()) expect_within_steps(n, bounds_of(x).magnitude() * step_of(reciprocal) / 2, 2);
  }
  return b.binary(B::mul, x, reciprocal, n.result_encoding());
}

// sqrt(x) is x * rsqrt(x). The lower bound avoids 0 * infinity at x = 0.
Outcome sqrt_by_rsqrt(Builder& b, const Unary& op, const Node& n) {
  const Value x = n.input(0);
  if (op.fn != U::sqrt || x.dtype() != DType::float32) return Outcome::no_match();
  return b.times(x, b.unary(U::rsqrt, b.maximum(x, std::numeric_limits<float>::min())));
}

// log(c * x + a) is log(c / s * x + a / s) + log(s). This s makes a / s the smallest normal float16, which leaves the
// most room for the product.
Outcome scale_outside_log(Builder& b, const Binary& op, const Node& n) {
  const Node* sum = n.output().only_user();
  const Node* log = sum ? sum->output().only_user() : nullptr;
  if (op.fn != B::mul || !log || !unary_node(log->output(), U::log) || is_quantized(n)) return Outcome::no_match();
  const std::optional<ConstantStep> product = constant_step(n.output());
  const std::optional<ConstantStep> shifted = constant_step(sum->output());
  if (!product || !shifted || shifted->fn != B::add) return Outcome::no_match();
  const std::optional<double> c = known_scalar(product->constant);
  const std::optional<double> a = known_scalar(shifted->constant);
  constexpr double kSmallestHalf = 1.0 / 16384;
  if (!c || !a || *a <= kSmallestHalf || product->x.shape() != log->output().shape()) return Outcome::no_match();
  const double s = *a / kSmallestHalf;
  const Value inner = b.plus(b.times(product->x, *c / s), kSmallestHalf);
  return Outcome::instead_of(*log->output().producer(), {b.plus(b.unary(U::log, inner), std::log(s))});
}

// A constant beyond float16's range is taken in several factors, all but one of them powers of two. Each step gives
// half its result and adds that to itself, since compilers merge products in a row, or fold them into weights.
Outcome scale_in_steps(Builder& b, const Binary& op, const Node& n) {
  constexpr float kLargestHalf = 65504;
  constexpr double kBitsPerStep = 13;  // so that twice a factor, and its reciprocal, are normal in float16
  if ((op.fn != B::mul && op.fn != B::div) || n.output().dtype() != DType::float32 || is_quantized(n)) {
    return Outcome::no_match();
  }
  const int side = n.input(1).is_constant() ? 1 : 0;
  if (!n.input(side).is_constant()) return Outcome::no_match();
  const auto bits_of = [](float c) {
    return std::isfinite(c) && std::abs(c) > kLargestHalf ? std::log2(std::abs(c)) : 0;
  };
  std::vector<float> first = n.input(side).constant().floats();
  float most_bits = 0;
  for (const float c : first) most_bits = std::max(most_bits, bits_of(c));
  if (most_bits == 0) return Outcome::no_match();
  // Before a logarithm the product would overflow too. A node that another rewrite only proposes has no users yet, so
  // it may be such a product.
  const bool is_proposed = n.output().users().empty() && !n.output().is_output();
  if (Builder trial; is_proposed || scale_outside_log(trial, op, n)) return Outcome::no_match();

  const int steps = static_cast<int>(std::ceil(most_bits / kBitsPerStep));
  const int direction = op.fn == B::div && side == 1 ? -1 : 1;
  std::vector<float> further;
  for (float& c : first) {
    const int bits = static_cast<int>(std::ceil(bits_of(c) / static_cast<float>(steps)));
    c = std::ldexp(c, -bits * (steps - 1) - direction);
    further.push_back(std::ldexp(0.5F, direction * bits));
  }
  const Ints sizes = to_ints(n.input(side).shape());
  const auto doubled = [&](Value half) { return b.plus(half, half); };
  Values inputs = n.inputs;
  inputs[side] = b.constant(Tensor::of_floats(first).reshaped(sizes));
  const Value factor = b.constant(Tensor::of_floats(further).reshaped(sizes));
  Value y = doubled(b.add(op, inputs));
  for (int step = 1; step < steps; ++step) y = doubled(b.times(y, factor));
  return y;
}

}  // namespace

Rewrites activation_rewrites() {
  return {
      rewrite<Unary, leaky_relu_as_prelu>("leaky-relu-as-prelu", Fidelity::up_to_rounding),
      {"slope-as-maximum", Fidelity::up_to_rounding, nullptr, slope_as_maximum},
      {"slope-as-relus", Fidelity::up_to_rounding, nullptr, slope_as_relus},
      rewrite<Unary, abs_as_maximum>("abs-as-maximum", Fidelity::up_to_rounding),
      rewrite<Unary, abs_as_relus>("abs-as-relus", Fidelity::up_to_rounding),
      rewrite<Unary, hard_sigmoid_as_ramp>("hard-sigmoid-as-ramp", Fidelity::up_to_rounding),
      rewrite<Unary, hard_swish_as_product>("hard-swish-as-product", Fidelity::up_to_rounding),
      rewrite<Binary, scale_outside_log>("scale-outside-log", Fidelity::up_to_rounding),
      rewrite<Binary, scale_in_steps>("scale-in-steps", Fidelity::up_to_rounding),
      rewrite<Unary, sqrt_by_rsqrt>("sqrt-by-rsqrt", Fidelity::up_to_rounding),
      rewrite<Binary, squared_difference_as_product>("squared-difference-as-product", Fidelity::up_to_rounding),
      rewrite<Binary, divide_by_reciprocal>("divide-by-reciprocal", Fidelity::up_to_rounding),
  };
}

}  // namespace opfit

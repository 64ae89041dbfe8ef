#include "passes/finiteness.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "passes/match.h"

namespace opfit {
namespace {

constexpr float kHuge = 1e30F;             // two masks of the lowest float add up to minus infinity
constexpr int64_t kLargestRead = 1 << 16;  // before a product, larger constants are trained weights

// Where a value stands, on the way back from the one that is asked about.
enum class Place : uint8_t { mask, plain, before_product };

bool is_not_negative(Value x, bool is_strict, int depth = 8) {
  if (x.is_constant()) {
    return std::ranges::all_of(x.constant().floats(), [&](float v) { return is_strict ? v > 0 : v >= 0; });
  }
  const Node* n = x.producer();
  if (n == nullptr || depth == 0) return false;
  const auto holds = [&](size_t input, bool strictly) { return is_not_negative(n->input(input), strictly, depth - 1); };
  if (const auto* op = n->as<Clip>()) return is_strict ? op->low > 0 : op->low >= 0;
  if (const auto* op = n->as<Reduce>()) return op->fn != ReduceFn::prod && holds(0, is_strict);
  if (n->as<Reshape>() || n->as<Transpose>() || n->as<Broadcast>() || unary_node(x, UnaryFn::sqrt)) {
    return holds(0, is_strict);
  }
  if (binary_node(x, BinaryFn::max)) return holds(0, is_strict) || holds(1, is_strict);
  if (binary_node(x, BinaryFn::add)) {
    return (holds(0, is_strict) && holds(1, false)) || (holds(0, false) && holds(1, is_strict));
  }
  const bool is_square = (binary_node(x, BinaryFn::mul) && n->input(0) == n->input(1)) ||
                         (binary_node(x, BinaryFn::pow) && scalar_of(n->input(1)) == 2.0) ||
                         binary_node(x, BinaryFn::squared_difference);
  return !is_strict && (is_square || unary_node(x, UnaryFn::abs));
}

bool is_never_zero(Value x) {
  const std::optional<Tensor> known = known_values(x);
  return known ? std::ranges::count(known->floats(), 0.0F) == 0 : is_not_negative(x, true);
}

bool is_small_whole_number(Value exponent) {
  constexpr double kHighest = 4;  // higher powers overflow on ordinary values
  const std::optional<double> number = known_scalar(exponent);
  return number && *number >= 0 && *number <= kHighest && *number == std::floor(*number);
}

// Whether finite operands give a finite result.
bool keeps_finite(const Node& n) {
  using U = UnaryFn;
  if (const auto* op = n.as<Unary>()) {
    if (op->fn == U::sqrt) return is_not_negative(n.input(0), false);
    if (op->fn == U::rsqrt || op->fn == U::log) return is_not_negative(n.input(0), true);
    constexpr std::array kSingular{U::exp, U::tan, U::asin, U::acos, U::sinh, U::cosh, U::acosh, U::atanh};
    return std::ranges::count(kSingular, op->fn) == 0;
  }
  if (const auto* op = n.as<Binary>()) {
    if (op->fn == BinaryFn::pow) return is_small_whole_number(n.input(1));
    return !is_division(op->fn) || is_never_zero(n.input(1));
  }
  if (const auto* op = n.as<Pad>()) return std::abs(op->value) < kHuge;
  if (const auto* op = n.as<Normalize>()) return op->epsilon > 0;
  return n.is_core() && n.bodies.empty();
}

Place place_before(const Node& n, Place after) {
  if (n.as<MatMul>() || n.as<Conv>() || n.as<ConvTranspose>()) return Place::before_product;
  const bool passes_masks = n.as<Select>() || n.as<Cast>() || binary_node(n.output(), BinaryFn::add) ||
                            n.op.traits().category == OpCategory::movement;
  return after == Place::mask && !passes_masks ? Place::plain : after;
}

bool is_harmless_constant(const Tensor& values, Place place) {
  if (place == Place::before_product && values.count() > kLargestRead) return true;
  return std::ranges::all_of(values.floats(),
                             [&](float v) { return v < kHuge && (place == Place::mask || v > -kHuge); });
}

// In any of the forms that a guard has, or is rewritten to.
bool guards_a_softmax(const Node& n) {
  const auto is_guard = [&](size_t weights, size_t filling) {
    return n.input(weights).made_by<Softmax>() && std::isfinite(scalar_of(n.input(filling)).value_or(kInfinity));
  };
  return n.as<Select>() && (is_guard(1, 2) || is_guard(2, 1));
}

// The x of Softmax(x + constant mask), if the mask leaves a score in each row.
Value scores_under_harmless_mask(const Node& n) {
  const auto* op = n.as<Softmax>();
  const std::optional<ConstantStep> step = op && !op->log && op->beta > 0 ? constant_step(n.input(0)) : std::nullopt;
  if (!step || step->fn != BinaryFn::add || !step->constant.is_constant()) return {};
  const Tensor& mask = step->constant.constant();
  const Tensor peaks = Op(Reduce{ReduceFn::max, {op->axis}}).run({mask})[0];
  return is_harmless_constant(mask, Place::mask) && is_harmless_constant(peaks, Place::plain) ? step->x : Value();
}

bool is_harmless(Value last, Place start) {
  std::array<ValueSet, 3> visited;
  for (std::vector<std::pair<Value, Place>> pending{{last, start}}; !pending.empty();) {
    const auto [x, place] = pending.back();
    pending.pop_back();
    if (!x || !x.is_float() || !visited.at(static_cast<size_t>(place)).insert(x).second) continue;
    if (place == Place::plain && x.dtype() == DType::float16) return false;  // an ordinary mask overflows it
    const Node* n = x.producer();
    if (x.is_constant() ? !is_harmless_constant(x.constant(), place) : n ? !keeps_finite(*n) : place == Place::plain) {
      return false;
    }
    if (n == nullptr || guards_a_softmax(*n)) continue;
    const Value scores = scores_under_harmless_mask(*n);
    for (const Value input : scores ? Values{scores} : n->inputs) pending.emplace_back(input, place_before(*n, place));
  }
  return true;
}

}  // namespace

bool is_surely_finite(Value x) { return is_harmless(x, Place::plain); }

bool is_finite_or_masked(Value x) { return is_harmless(x, Place::mask); }

bool may_not_be_finite(Value x, int depth) {
  if (!x.is_float()) return false;
  if (const std::optional<Tensor> known = known_values(x)) {
    return !std::ranges::all_of(known->floats(), [](float value) { return std::isfinite(value); });
  }
  const Node* maker = x.producer();
  if (maker == nullptr || !maker->is_core() || depth == 0) return false;
  if (!keeps_finite(*maker)) return true;
  if (maker->as<Softmax>()) return !is_surely_finite(maker->input(0));
  if (maker->as<MatMul>() || maker->as<Conv>() || maker->as<ConvTranspose>()) return false;  // ordinary activations
  if (const auto* pool = maker->as<Pool>(); pool && pool->fn == PoolFn::max && source_of(x).made_by<Pad>()) {
    return may_not_be_finite(source_of(source_of(x)), depth - 1);  // padding with minus infinity never wins
  }
  return std::ranges::any_of(maker->inputs, [&](Value input) { return may_not_be_finite(input, depth - 1); });
}

Value mask_in(Value scores) {
  const Node* sum = binary_node(scores, BinaryFn::add);
  for (size_t side = 0; sum && side < 2; ++side) {
    if (is_surely_finite(sum->input(side))) return sum->input(1 - side);
  }
  return scores;
}

const Node* softmax_guarded_by(const Node& select) {
  if (!select.as<Select>()) return nullptr;
  const std::optional<double> filling = scalar_of(select.input(1));
  const Value weights = select.input(2);
  const Softmax* op = weights.made_by<Softmax>();
  if (!op || op->log || op->beta <= 0 || !filling || !std::isfinite(*filling)) return nullptr;
  const Node* test = unary_node(select.input(0), UnaryFn::is_nan);
  if (test == nullptr) test = binary_node(select.input(0), BinaryFn::not_equal);
  const bool tests_them = test && std::ranges::count(test->inputs, weights) == std::ssize(test->inputs);
  return tests_them && weights.type() == select.output().type() ? weights.producer() : nullptr;
}

}  // namespace opfit

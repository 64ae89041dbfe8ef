#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "passes/match.h"
#include "passes/simplify/families.h"

namespace opfit {
namespace {

// The tolerance for these functions' constants, which frameworks write with at least five digits.
constexpr double kWrittenDigits = 2e-5;

using Cubic = std::array<double, 4>;  // coefficients, the constant one first

std::optional<Cubic> multiplied(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] * b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

std::optional<Cubic> combined(BinaryFn fn, Cubic a, const Cubic& b) {
  const bool by_number = b == Cubic{b[0]};
  if (fn == BinaryFn::add || fn == BinaryFn::sub) {
    for (size_t i = 0; i < a.size(); ++i) a[i] += fn == BinaryFn::add ? b[i] : -b[i];
    return a;
  }
  if (fn == BinaryFn::mul) return multiplied(a, b);
  if (fn == BinaryFn::div && by_number && b[0] != 0) return multiplied(a, {1 / b[0]});
  if (fn != BinaryFn::pow || !by_number || (b[0] != 2 && b[0] != 3)) return std::nullopt;
  const std::optional<Cubic> square = multiplied(a, a);
  return square && b[0] == 3 ? multiplied(*square, a) : square;
}

// A value as a polynomial in x, however its terms were grouped.
std::optional<Cubic> polynomial(Value value, Value x, int depth = 6) {
  if (value == x) return Cubic{0, 1};
  if (const std::optional<double> number = scalar_of(value)) return Cubic{*number};
  const auto* op = value.made_by<Binary>();
  if (op == nullptr || depth == 0) return std::nullopt;
  const std::optional<Cubic> a = polynomial(value.producer()->input(0), x, depth - 1);
  const std::optional<Cubic> b = a ? polynomial(value.producer()->input(1), x, depth - 1) : std::nullopt;
  return b ? combined(op->fn, *a, *b) : std::nullopt;
}

bool is_multiple(const std::optional<Cubic>& found, double factor, const Cubic& expected) {
  return found && std::ranges::equal(*found, expected,
                                     [&](double a, double b) { return is_near(a, factor * b, kWrittenDigits); });
}

// The result of matching x * gate: it equals factor * fn(x).
struct Gated {
  UnaryFn fn;
  double factor;
};

std::optional<Gated> gated_activation(Value x, const Affine& gate) {
  const auto* unary = gate.x.made_by<Unary>();
  const auto* clip = gate.x.made_by<Clip>();
  if ((unary == nullptr && clip == nullptr) || !is_used_once(gate.x)) return std::nullopt;
  const Value argument = source_of(gate.x);
  const std::optional<Cubic> inner = polynomial(argument, x);
  const bool bare = gate.shift == 0;
  const bool plus_one = is_near(gate.shift, gate.scale);

  if (clip != nullptr) {
    const bool ramps = clip->low == 0 && std::isfinite(clip->high) && is_multiple(inner, clip->high, {0.5, 1.0 / 6});
    if (bare && ramps) return Gated{UnaryFn::hard_swish, gate.scale * clip->high};
    return std::nullopt;
  }
  if (unary->fn == UnaryFn::sigmoid && bare && argument == x) return Gated{UnaryFn::silu, gate.scale};
  if (unary->fn == UnaryFn::hard_sigmoid && bare && argument == x &&
      is_multiple(Cubic{unary->beta, unary->alpha}, 1, {0.5, 1.0 / 6})) {
    return Gated{UnaryFn::hard_swish, gate.scale};
  }
  if (unary->fn == UnaryFn::erf && plus_one && is_multiple(inner, 1 / std::numbers::sqrt2, {0, 1})) {
    return Gated{UnaryFn::gelu, 2 * gate.scale};
  }
  if (unary->fn != UnaryFn::tanh) return std::nullopt;
  if (plus_one && is_multiple(inner, std::sqrt(2 / std::numbers::pi), {0, 1, 0, 0.044715})) {
    return Gated{UnaryFn::gelu_tanh, 2 * gate.scale};
  }
  if (bare && unary_node(argument, UnaryFn::softplus) && source_of(argument) == x) {
    return Gated{UnaryFn::mish, gate.scale};
  }
  return std::nullopt;
}

Affine affine_operand(Value x) { return is_used_once(x) ? affine_form(x) : Affine{x}; }

bool is_scaled_next(Value x) {
  const Node* user = x.only_user();
  const std::optional<ConstantStep> step = user && user->as<Binary>() ? constant_step(user->output()) : std::nullopt;
  return step && !step->is_shift() && scalar_of(step->constant).value_or(0) != 0;
}

// x * gate(x), with constant factors anywhere: Silu, HardSwish, Gelu and Mish.
Outcome recognize_gate(Builder& b, const Binary&, const Node& n) {
  if (!is_float32(n.output())) return Outcome::no_match();
  const Affine whole = affine_form(n.output());
  const Node* product = binary_node(whole.x, BinaryFn::mul);
  if (product == nullptr || whole.shift != 0 || (product != &n && !is_used_once(whole.x))) return Outcome::no_match();
  if (product == &n && is_scaled_next(whole.x)) return Outcome::no_match();  // match at the scaling instead

  for (const int side : {0, 1}) {
    const Affine operand = affine_operand(product->input(side));
    if (operand.shift != 0 || operand.x.type() != n.output().type()) continue;
    const std::optional<Gated> found = gated_activation(operand.x, affine_operand(product->input(1 - side)));
    if (!found) continue;
    const double factor = whole.scale * operand.scale * found->factor;
    const Value result = b.unary(found->fn, operand.x);
    return is_near(factor, 1) ? result : b.times(result, factor);
  }
  return Outcome::no_match();
}

// clip(a * x + c, 0, top) / top
Outcome recognize_hard_sigmoid(Builder& b, const Node& n) {
  if (!is_float32(n.output())) return Outcome::no_match();
  const Affine whole = affine_form(n.output());
  const Clip* clip = n.as<Clip>() ? n.as<Clip>() : only_use_of<Clip>(whole.x);
  if (clip == nullptr || clip->low != 0 || whole.shift != 0 || !is_near(whole.scale * clip->high, 1)) {
    return Outcome::no_match();
  }
  const Affine ramp = affine_operand(source_of(whole.x));
  if (!is_near(ramp.shift / clip->high, 0.5)) return Outcome::no_match();
  return b.add(Unary{UnaryFn::hard_sigmoid, static_cast<float>(ramp.scale / clip->high), 0.5F}, ramp.x);
}

// log(1 + exp(x))
Outcome recognize_softplus(Builder& b, const Unary& op, const Node& n) {
  if (op.fn != UnaryFn::log || !is_float32(n.output())) return Outcome::no_match();
  const Affine sum = affine_operand(n.input(0));
  if (sum.scale != 1 || sum.shift != 1 || !unary_node(sum.x, UnaryFn::exp)) return Outcome::no_match();
  return b.unary(UnaryFn::softplus, source_of(sum.x));
}

Value leaky_relu(Builder& b, Value x, double slope) {
  return b.add(Unary{UnaryFn::leaky_relu, static_cast<float>(slope)}, x);
}

std::optional<double> slope_of(Value scaled, Value x) {
  const Affine form = affine_operand(scaled);
  return form.x == x && form.shift == 0 ? std::optional(form.scale) : std::nullopt;
}

// max(x, slope * x), and a PRelu with one slope.
Outcome recognize_leaky_maximum(Builder& b, const Binary& op, const Node& n) {
  if (!is_float32(n.output())) return Outcome::no_match();
  if (op.fn == BinaryFn::prelu && n.input(0).type() == n.output().type()) {
    if (const std::optional<double> slope = scalar_of(n.input(1))) return leaky_relu(b, n.input(0), *slope);
  }
  if (op.fn != BinaryFn::max) return Outcome::no_match();
  for (const int side : {0, 1}) {
    const std::optional<double> slope = slope_of(n.input(1 - side), n.input(side));
    if (slope && *slope < 1) return leaky_relu(b, n.input(side), *slope);
  }
  return Outcome::no_match();
}

// x < 0 ? slope * x : x, and 0 < x ? x : slope * x
Outcome recognize_leaky_select(Builder& b, const Select&, const Node& n) {
  const Node* test = binary_node(n.input(0), BinaryFn::less);
  if (test == nullptr) test = binary_node(n.input(0), BinaryFn::less_equal);
  if (test == nullptr || !is_float32(n.output())) return Outcome::no_match();
  for (const int side : {0, 1}) {
    const Value x = test->input(side);
    if (scalar_of(test->input(1 - side)) != 0.0 || n.input(2 - side) != x || x.type() != n.output().type()) continue;
    if (const std::optional<double> slope = slope_of(n.input(1 + side), x)) return leaky_relu(b, x, *slope);
  }
  return Outcome::no_match();
}

}  // namespace

Rules activation_rules() {
  return {rule<Binary, recognize_gate>(),          {&Binary::info, recognize_hard_sigmoid},
          {&Clip::info, recognize_hard_sigmoid},   rule<Unary, recognize_softplus>(),
          rule<Binary, recognize_leaky_maximum>(), rule<Select, recognize_leaky_select>()};
}

}  // namespace opfit

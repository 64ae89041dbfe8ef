#include <algorithm>
#include <cmath>

#include "passes/match.h"
#include "passes/simplify/families.h"

namespace opfit {
namespace {

// x + 0, x - 0, x * 1, x / 1 and x ^ 1.
Outcome drop_neutral_operand(Builder&, const Binary& op, const Node& n) {
  const bool by_zero = op.fn == BinaryFn::add || op.fn == BinaryFn::sub;
  if (!by_zero && op.fn != BinaryFn::mul && op.fn != BinaryFn::div && op.fn != BinaryFn::pow) {
    return Outcome::no_match();
  }
  for (int side = 0; side < (is_commutative(op.fn) ? 2 : 1); ++side) {
    const Value x = n.input(side);
    if (x.type() == n.output().type() && scalar_of(n.input(1 - side)) == (by_zero ? 0.0 : 1.0)) return x;
  }
  return Outcome::no_match();
}

// Ops whose result can jump when the last bit of an input changes.
bool is_discontinuous(const Node* n) {
  if (const auto* op = n->as<Unary>()) {
    return op->fn == UnaryFn::floor || op->fn == UnaryFn::ceil || op->fn == UnaryFn::round || op->fn == UnaryFn::sign;
  }
  if (const auto* op = n->as<Binary>()) {
    return is_comparison(op->fn) || op->fn == BinaryFn::floor_div || op->fn == BinaryFn::floor_mod ||
           op->fn == BinaryFn::trunc_mod;
  }
  return n->as<Cast>() != nullptr;
}

// Whether x is rounded or compared within a few ops, as coordinates and sizes are. Its last bit must then not change.
bool needs_last_bit(Value x) {
  constexpr int kReach = 4;
  for (int i = 0; i < kReach; ++i) {
    if (std::ranges::any_of(x.users(), is_discontinuous)) return true;
    const Node* next = x.only_user();
    if (next == nullptr || !next->is_core()) break;
    if (!next->as<Binary>() && !next->as<Clip>() && next->op.traits().category != OpCategory::movement) break;
    x = next->output();
  }
  return false;
}

// A division stays as it is: multiplying by the reciprocal rounds differently.
std::optional<ConstantStep> mergeable_step(Value result) {
  const std::optional<ConstantStep> step = constant_step(result);
  return step && step->fn != BinaryFn::div && is_moderate(*step) ? step : std::nullopt;
}

std::optional<ConstantStep> step_before(const ConstantStep& step) {
  return is_used_once(step.x) ? mergeable_step(step.x) : std::nullopt;
}

Value shift_of(Builder& b, const ConstantStep& step) {
  return step.fn == BinaryFn::sub ? b.unary(UnaryFn::neg, step.constant) : step.constant;
}

// Whether a merged constant is no larger than its largest part. Constants along different axes broadcast to a large
// one.
bool stays_small(Value merged, const Values& parts) {
  return merged.is_constant() &&
         std::ranges::any_of(parts, [&](Value part) { return part.constant().count() >= merged.constant().count(); });
}

// Two scales or two shifts become one, and three alternating steps become a scale and a shift.
Outcome merge_constant_steps(Builder& b, const Binary&, const Node& n) {
  const std::optional<ConstantStep> last = mergeable_step(n.output());
  const std::optional<ConstantStep> middle = last ? step_before(*last) : std::nullopt;
  if (!middle || needs_last_bit(n.output())) return Outcome::no_match();
  // An epsilon, as in log(1 - p + 1e-8), would vanish in a sum with a larger constant.
  const double size = std::abs(scalar_of(last->constant).value_or(0));
  if (last->is_shift() && size > 0 && size < 1e-3) return Outcome::no_match();
  if (middle->is_shift() == last->is_shift()) {
    const Value merged =
        last->is_shift() ? b.plus(shift_of(b, *middle), shift_of(b, *last)) : b.times(middle->constant, last->constant);
    if (!stays_small(merged, {middle->constant, last->constant})) return Outcome::no_match();
    return last->is_shift() ? b.plus(middle->x, merged) : b.times(middle->x, merged);
  }

  const std::optional<ConstantStep> first = step_before(*middle);
  if (!first || first->is_shift() != last->is_shift()) return Outcome::no_match();
  const Value scale = last->is_shift() ? middle->constant : b.times(first->constant, last->constant);
  const Value shift = last->is_shift() ? b.plus(b.times(shift_of(b, *first), scale), shift_of(b, *last))
                                       : b.times(shift_of(b, *middle), last->constant);
  const Values parts{first->constant, middle->constant, last->constant};
  if (!stays_small(scale, parts) || !stays_small(shift, parts) || !is_moderate({BinaryFn::add, first->x, shift})) {
    return Outcome::no_match();
  }
  return b.plus(b.times(first->x, scale), shift);
}

// The maximum or minimum with a number is a Clip, which formats can fuse into the op before it.
Outcome bound_as_clip(Builder& b, const Binary& op, const Node& n) {
  if ((op.fn != BinaryFn::max && op.fn != BinaryFn::min) || !is_float32(n.output())) return Outcome::no_match();
  for (const int side : {0, 1}) {
    const Value x = n.input(side);
    const std::optional<double> bound = scalar_of(n.input(1 - side));
    if (!bound || !std::isfinite(*bound) || x.type() != n.output().type()) continue;
    return op.fn == BinaryFn::max ? b.clip(x, *bound, kInfinity) : b.clip(x, -kInfinity, *bound);
  }
  return Outcome::no_match();
}

Outcome merge_clips(Builder& b, const Clip& op, const Node& n) {
  const Clip* inner = only_use_of<Clip>(n.input(0));
  if (inner == nullptr) return Outcome::no_match();
  const Value x = source_of(n.input(0));
  const Clip merged{std::max(op.low, inner->low), std::min(op.high, inner->high)};
  if (merged.low > merged.high || x.encoding() != n.input(0).encoding()) return Outcome::no_match();
  return b.add(merged, x, n.result_encoding());
}

// Whether every value of the dtype `narrow` is also a value of `wide`.
bool holds(DType wide, DType narrow) {
  if (narrow == DType::boolean) return true;
  if (wide == DType::boolean || byte_size(wide) <= byte_size(narrow)) return false;
  if (is_float(narrow) || is_float(wide)) return is_float(wide);
  return is_signed(wide) || !is_signed(narrow);
}

Outcome merge_casts(Builder& b, const Cast& op, const Node& n) {
  const Value between = n.input(0);
  if (!between.made_by<Cast>()) return Outcome::no_match();
  const Value x = source_of(between);
  // Integers wrap where floats saturate.
  const bool overflows_alike = x.is_float() == between.is_float() || is_float(op.to) || op.to == x.dtype();
  if (!holds(between.dtype(), x.dtype()) || !overflows_alike) return Outcome::no_match();
  return b.cast(x, op.to);
}

}  // namespace

Rules arithmetic_rules() {
  return {rule<Binary, drop_neutral_operand>(), rule<Binary, merge_constant_steps>(), rule<Binary, bound_as_clip>(),
          rule<Clip, merge_clips>(), rule<Cast, merge_casts>()};
}

}  // namespace opfit

#include <algorithm>
#include <cmath>

#include "legalize/rewrites/bounds.h"
#include "passes/finiteness.h"

// Rewrites Broadcast, Tile, Pad and Select into arithmetic, which broadcasts implicitly.
namespace opfit {
namespace {

// A Broadcast, or a Tile that repeats only axes of size 1.
bool is_broadcast(const Node& n) {
  const auto* tile = n.as<Tile>();
  for (int axis = 0; tile && axis < n.output().rank(); ++axis) {
    if (tile->repeats[axis] != 1 && n.input(0).dim(axis) != 1) return false;
  }
  return tile || n.as<Broadcast>();
}

bool can_be_added(Value x) { return x.dtype() != DType::boolean && !x.quantization().is_per_axis(); }

Outcome broadcast_implicitly(Builder& b, const Node& n) {
  Node* user = is_broadcast(n) ? n.output().only_user() : nullptr;
  if (!user || !user->as<Binary>()) return Outcome::no_match();
  Values inputs = user->inputs;
  inputs[inputs[0] == n.output() ? 0 : 1] = n.input(0);
  const Value result = b.add(user->op, inputs, user->result_encoding());
  return result.shape() == user->output().shape() ? Outcome::instead_of(*user, {result}) : Outcome::no_match();
}

Outcome broadcast_by_adding(Builder& b, const Node& n) {
  if (!is_broadcast(n) || !can_be_added(n.input(0))) return Outcome::no_match();
  const Value x = n.input(0);
  Shape grown = n.output().shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == grown[axis]) grown[axis] = 1;
  }
  const Value zeros = b.broadcast_to(stored_like(b, x, 0), grown);
  return zeros.is_constant() ? Outcome(b.plus(x, zeros)) : Outcome::no_match();
}

bool pads_with_a_number(const Pad& op, Value x) {
  return op.mode == PadMode::constant && op.value != 0 && can_be_added(x);
}

Outcome pad_by_adding_border(Builder& b, const Pad& op, const Node& n) {
  const Value x = n.input(0);
  if (!pads_with_a_number(op, x)) return Outcome::no_match();
  Shape inside = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (op.before[axis] == 0 && op.after[axis] == 0) inside[axis] = 1;
  }
  const Value border = b.add(op, b.broadcast_to(stored_like(b, x, 0), inside));
  if (!border.is_constant()) return Outcome::no_match();
  return b.plus(b.pad(x, op.before, op.after), border);
}

Outcome pad_by_shifting(Builder& b, const Pad& op, const Node& n) {
  constexpr double kLargest = 256;
  const Value x = n.input(0);
  if (!pads_with_a_number(op, x) || x.is_quantized()) return Outcome::no_match();
  if (!(std::abs(op.value) <= kLargest)) return refuse("a shift by {} would cancel digits", op.value);
  return b.plus(b.pad(b.minus(x, op.value), op.before, op.after), op.value);
}

// Frameworks write IsNaN also as x != x, and IsInf as a comparison with infinity.
bool tests_for_non_finite(Value condition, int depth = 4) {
  const Node* test = condition.producer();
  if (condition.dtype() != DType::boolean || test == nullptr || !test->is_core() || depth == 0) return false;
  if (const auto* op = test->as<Unary>(); op && op->fn == UnaryFn::is_nan) return true;
  if (test->as<Binary>() && test->input(0) == test->input(1)) return true;
  return std::ranges::any_of(test->inputs, [&](Value x) {
    return x.is_constant() ? may_not_be_finite(x) : tests_for_non_finite(x, depth - 1);
  });
}

// A softmax of scores that are finite or masked gives NaN in just those rows that are all minus infinity.
Outcome guard_by_row_mask(Builder& b, const Node& test) {
  Node* select = test.outputs.size() == 1 ? test.output().only_user() : nullptr;
  const Node* softmax = select && select->input(0) == test.output() ? softmax_guarded_by(*select) : nullptr;
  if (softmax == nullptr) return Outcome::no_match();
  if (!is_finite_or_masked(softmax->input(0))) return refuse("the scores themselves may be NaN");
  const Value mask = mask_in(softmax->input(0));
  const Value is_open = b.cast(b.less(-kInfinity, mask), mask.dtype());
  const Value is_used = b.less(0.0, b.reduce(ReduceFn::max, is_open, {softmax->as<Softmax>()->axis}));
  return Outcome::instead_of(*select, {b.select(is_used, softmax->output(), select->input(1))});
}

// Arithmetic cannot hide an infinity or NaN as a Select does. A Select often guards against just those, as in
// d > 0 ? a / d : 0, and for inputs that verification would not try.
Outcome select_as_arithmetic(Builder& b, const Select&, const Node& n) {
  const Value y = n.output();
  if (y.dtype() == DType::boolean || y.quantization().is_per_axis()) return Outcome::no_match();
  if (may_not_be_finite(n.input(1)) || may_not_be_finite(n.input(2)) || tests_for_non_finite(n.input(0))) {
    return refuse("one choice may not be finite");
  }
  const Encoding result = n.result_encoding();
  const Value mask = b.convert(n.input(0), y.is_quantized() ? spanning(y.dtype(), {0, 1}) : y.encoding());
  const Value opposite = b.binary(BinaryFn::sub, 1, mask, mask.encoding());
  return b.binary(BinaryFn::add, b.binary(BinaryFn::mul, n.input(1), mask, result),
                  b.binary(BinaryFn::mul, n.input(2), opposite, result), result);
}

}  // namespace

Rewrites fill_rewrites() {
  return {
      {"broadcast-implicitly", Fidelity::bit_exact, nullptr, broadcast_implicitly},
      {"broadcast-by-adding", Fidelity::up_to_rounding, nullptr, broadcast_by_adding},
      rewrite<Pad, pad_by_adding_border>("pad-by-adding-border", Fidelity::up_to_rounding),
      rewrite<Pad, pad_by_shifting>("pad-by-shifting", Fidelity::up_to_rounding),
      {"guard-by-row-mask", Fidelity::bit_exact, nullptr, guard_by_row_mask},
      rewrite<Select, select_as_arithmetic>("select-as-arithmetic", Fidelity::up_to_rounding),
  };
}

}  // namespace opfit

#include <algorithm>

#include "ops/attention.h"
#include "passes/fusion/patterns.h"
#include "passes/match.h"

namespace opfit {
namespace {

// Whether `part` is `count` elements of the last axis of `x`, from `start`.
bool is_part_of(Value part, Value x, Dim start, Dim count) {
  const auto* slice = part.made_by<Slice>();
  if (slice == nullptr || source_of(part) != x) return false;
  Slice expected = Slice::whole(x.shape());
  expected.ranges.back() = {start, count};
  return slice->ranges == expected.ranges;
}

// Whether the second half of the last axis is sure to repeat the first.
bool repeats_itself(Value x) {
  if (x.dim(-1) == 1) return true;
  const Node* n = x.producer();
  if (x.is_constant()) {
    Builder b;
    const Values halves = b.split(x, -1, Shape(2, floor_div(x.dim(-1), 2)));
    return halves[0].is_constant() && halves[1].is_constant() && halves[0].constant() == halves[1].constant();
  }
  if (n == nullptr || !n->is_core()) return false;
  const int last = x.rank() - 1;
  if (const auto* concat = n->as<Concat>())
    return concat->axis == last && n->inputs.size() == 2 && n->input(0) == n->input(1);
  if (n->as<Unary>() || n->as<Binary>() || n->as<Cast>()) return std::ranges::all_of(n->inputs, repeats_itself);
  const auto* gather = n->as<Gather>();
  const auto* slice = n->as<Slice>();
  const auto* transpose = n->as<Transpose>();
  const bool keeps_last_axis = n->as<Reshape>() || n->as<Broadcast>() || (slice && slice->ranges.back().step == 1) ||
                               (gather && gather->axis < n->input(0).rank() - 1) ||
                               (transpose && transpose->perm[last] == last);
  return keeps_last_axis && n->input(0).rank() > 0 && n->input(0).dim(-1) == x.dim(-1) && repeats_itself(n->input(0));
}

// The tables are as wide as half of `x`.
Outcome as_rotary(Builder& b, Value x, Value cosines, Value sines) {
  if (x.rank() != 4 || cosines.shape() != sines.shape() || cosines.dim(3) * 2 != x.dim(3)) return Outcome::no_match();
  const bool heads_last = cosines.dim(1) != 1;
  const int head_axis = heads_last ? 2 : 1;
  if (cosines.dim(head_axis) != 1 || !x.dim(head_axis).is_known()) return Outcome::no_match();
  const Shape rows{x.dim(0), x.dim(3 - head_axis), cosines.dim(3)};
  const auto table = [&](Value given) { return b.broadcast_to(b.squeeze(given, {head_axis}), rows); };
  const Values inputs{x, table(cosines), table(sines)};
  const auto widens_x = [&](int axis) { return rows[axis] == 1 && inputs[1].dim(axis) != 1; };
  return widens_x(0) || widens_x(1) ? Outcome::no_match() : b.add(Rotary{heads_last}, inputs);
}

// Whether `turned` is concat(-second half of x, first half of x). `x` may itself be the start of a longer head.
bool is_quarter_turn_of(Value turned, Value x) {
  const auto* concat = turned.made_by<Concat>();
  if (concat == nullptr || concat->axis != x.rank() - 1 || turned.producer()->inputs.size() != 2) return false;
  const Value negated = source_of(turned);
  const Affine form = unary_node(negated, UnaryFn::neg) ? Affine{source_of(negated), -1} : affine_form(negated);
  const Dim half = floor_div(x.dim(-1), 2);
  const Value head = x.made_by<Slice>() && is_part_of(x, source_of(x), 0, x.dim(-1)) ? source_of(x) : x;
  return form.scale == -1 && form.shift == 0 && is_part_of(form.x, head, half, half) &&
         is_part_of(turned.producer()->input(1), head, 0, half);
}

// x * cos + concat(-second half, first half) * sin, as Hugging Face's models have it.
Outcome recognize_sum(Builder& b, const Binary& op, const Node& n) {
  if (op.fn != BinaryFn::add || n.output().rank() != 4) return Outcome::no_match();
  for (const int side : {0, 1}) {
    const Node* straight = binary_node(n.input(side), BinaryFn::mul);
    const Node* turned = binary_node(n.input(1 - side), BinaryFn::mul);
    for (int order = 0; straight && turned && order < 4; ++order) {
      const Value x = straight->input(order % 2);
      const Value cosines = straight->input(1 - order % 2);
      const Value sines = turned->input(1 - order / 2);
      if (!is_quarter_turn_of(turned->input(order / 2), x) || !repeats_itself(cosines) || !repeats_itself(sines))
        continue;
      const Dim half = floor_div(x.dim(3), 2);
      return as_rotary(b, x, b.slice(cosines, 3, 0, half), b.slice(sines, 3, 0, half));
    }
  }
  return Outcome::no_match();
}

// What `product` multiplies `factor` by, or null.
Value factor_beside(Value product, Value factor) { return operand_beside(binary_node(product, BinaryFn::mul), factor); }

// concat(first * cos - second * sin, first * sin + second * cos, perhaps the rest of the head)
Outcome recognize_halves(Builder& b, const Concat& op, const Node& n) {
  if (op.axis != 3 || n.inputs.size() < 2) return Outcome::no_match();
  const Node* difference = binary_node(n.input(0), BinaryFn::sub);
  const Node* sum = binary_node(n.input(1), BinaryFn::add);
  const Node* left = difference ? binary_node(difference->input(0), BinaryFn::mul) : nullptr;
  const Node* right = difference ? binary_node(difference->input(1), BinaryFn::mul) : nullptr;
  for (int order = 0; sum && left && right && order < 8; ++order) {
    const Value first = left->input(order % 2);
    const Value second = right->input(order / 2 % 2);
    const Value cosines = operand_beside(left, first);
    const Value sines = operand_beside(right, second);
    const Dim half = first.dim(3);
    if (!first.made_by<Slice>()) continue;
    const Value head = source_of(first);
    if (!is_part_of(first, head, 0, half) || !is_part_of(second, head, half, half)) continue;
    if (factor_beside(sum->input(order / 4), first) != sines ||
        factor_beside(sum->input(1 - order / 4), second) != cosines)
      continue;
    const Outcome rotary = as_rotary(b, b.slice(head, 3, 0, half * 2), cosines, sines);
    if (!rotary) break;
    Values parts(n.inputs.begin() + 1, n.inputs.end());
    parts[0] = rotary.values[0];
    return b.concat(parts, 3);
  }
  return Outcome::no_match();
}

}  // namespace

Rules rotary_patterns() { return {rule<Binary, recognize_sum>(), rule<Concat, recognize_halves>()}; }

}  // namespace opfit

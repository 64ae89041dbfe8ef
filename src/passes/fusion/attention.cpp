#include "ops/attention.h"

#include <algorithm>
#include <cmath>

#include "ops/rules.h"
#include "passes/fusion/patterns.h"
#include "passes/match.h"

namespace opfit {
namespace {

constexpr float kLowest = std::numeric_limits<float>::lowest();

struct Scaled {
  Value x;
  double scale = 1;
};

// Takes off factors that are numbers. A shift stops it.
Scaled without_scale(Value x) {
  const Affine form = affine_form(x);
  return form.shift == 0 ? Scaled{form.x, form.scale} : Scaled{x};
}

// The x [B, H, L, D] of its transpose [B, H, D, L], or null. Some exporters transpose with B and H merged.
Value before_transposing(Builder& b, Value x) {
  const Value swapped = x.made_by<Reshape>() ? source_of(x) : x;
  const auto* transpose = swapped.made_by<Transpose>();
  const int rank = swapped.rank();
  if (transpose == nullptr || swapped.dim(-1) != x.dim(3) || swapped.dim(-2) != x.dim(2)) return {};
  if (swapped == x) return b.transpose(x, {0, 1, 3, 2});
  if (transpose->perm != Perm::swapping(rank, rank - 2, rank - 1)) return {};
  return b.reshape(source_of(swapped), {x.dim(0), x.dim(1), x.dim(3), x.dim(2)});
}

// The heads that `x` [B, H, L, D] repeats, each several times in a row; or else `x` itself.
Value without_repeats(Builder& b, Value x) {
  const Value repeated = x.made_by<Reshape>() ? source_of(x) : x;
  if (!repeated.made_by<Broadcast>() || repeated.rank() < 4) return x;
  const Value once = source_of(repeated);
  const int axis = repeated == x ? 1 : 2;
  const bool only_repeats = once.dim(axis) == 1 && rules::with_size(repeated.shape(), axis, 1) == once.shape();
  if (!only_repeats || once.dim(0) != x.dim(0)) return x;
  if (axis == 1) return once;
  if (once.dim(1) * repeated.dim(2) != x.dim(1)) return x;
  return b.reshape(once, rules::with_size(x.shape(), 1, once.dim(1)));
}

// The second operand of a product of rank 4, as keys or values are given: [B, K, L, D].
struct Heads {
  Value x;
  double scale = 1;
  bool is_transposed = false;  // in the product
};

std::optional<Heads> heads_in(Builder& b, const Node& product) {
  const MatMul& op = *product.as<MatMul>();
  if (op.transpose_a || product.inputs.size() > 2 || product.input(1).rank() != 4) return std::nullopt;
  if (!std::ranges::all_of(product.inputs, is_float32) || is_weights(product.input(1))) return std::nullopt;
  const Scaled outer = without_scale(product.input(1));
  const Value before = op.transpose_b ? Value() : before_transposing(b, outer.x);
  const Scaled inner = without_scale(before ? before : outer.x);
  const Heads heads{without_repeats(b, inner.x), outer.scale * inner.scale, op.transpose_b || before};
  const Dim count = product.input(0).dim(1);
  const bool is_even = count.is_known() && heads.x.dim(1).is_known() && heads.x.dim(1) != 0 &&
                       count == product.output().dim(1) && floor_mod(count, heads.x.dim(1)) == 0;
  return is_even ? std::optional(heads) : std::nullopt;
}

// [B, H, T, D] as [B, K, H / K * T, D], so that the queries which share a head of keys are rows of one matrix.
Value grouped(Builder& b, Value x, Dim heads) {
  return b.reshape(x, {x.dim(0), heads, floor_div(x.dim(1), heads) * x.dim(2), x.dim(3)});
}

Value ungrouped(Builder& b, Value y, Value query) {
  return b.reshape(y, {y.dim(0), query.dim(1), query.dim(2), y.dim(3)});
}

Outcome regroup_product(Builder& b, const MatMul&, const Node& n) {
  const Value query = n.input(0);
  const std::optional<Heads> heads = heads_in(b, n);
  if (!heads || heads->x.dim(1) == n.input(1).dim(1)) return Outcome::no_match();
  const Value scaled = heads->scale == 1 ? query : b.times(query, heads->scale);
  const MatMul product{.transpose_b = heads->is_transposed};
  return ungrouped(b, b.add(product, {grouped(b, scaled, heads->x.dim(1)), heads->x}), query);
}

struct Match {
  Attention op;
  Value query, key, value, bias;

  Values inputs() const { return bias ? Values{query, key, value, bias} : Values{query, key, value}; }
};

// Whether `condition` picks the softmax's rows that have no finite bias: those that are NaN, as PyTorch finds them, or
// those whose largest bias is minus infinity.
bool picks_blind_rows(Value condition, Value weights, Value bias) {
  if (unary_node(condition, UnaryFn::is_nan)) return source_of(condition) == weights;
  const Node* test = binary_node(condition, BinaryFn::equal);
  const auto* largest = test ? test->input(0).made_by<Reduce>() : nullptr;
  return largest && largest->fn == ReduceFn::max && largest->axes == Ints{3} && source_of(test->input(0)) == bias &&
         scalar_of(test->input(1)) == -kInfinity;
}

// Follows `x` back to the scores' product, through scales and masks. Sets the match's scale and bias.
const Node* find_scores(Builder& b, Value x, Match& match, int masks = 3) {
  constexpr double kAbsorbing = -1e30;  // adding a score to it changes nothing
  const Scaled scores = without_scale(x);
  if (!is_used_once(x) || !is_used_once(scores.x)) return nullptr;
  if (scores.x.made_by<MatMul>()) {
    match.op.scale = static_cast<float>(scores.scale);
    return scores.x.producer();
  }
  const Node* n = x.producer();
  const bool selects = x.made_by<Select>();
  if (masks == 0 || (!selects && !binary_node(x, BinaryFn::add))) return nullptr;
  for (const size_t side : {0, 1}) {
    const Value other = n->input(n->inputs.size() - 1 - side);
    const Value inner = n->input(n->inputs.size() - 2 + side);
    if (selects && !(scalar_of(other).value_or(0) <= kAbsorbing)) continue;
    const Node* product = inner.dim(1) == x.dim(1) ? find_scores(b, inner, match, masks - 1) : nullptr;
    if (product == nullptr) continue;
    if (selects) {
      const Value kept = match.bias ? match.bias : b.scalar(0);
      match.bias = side == 0 ? b.select(n->input(0), kept, other) : b.select(n->input(0), other, kept);
    } else {
      match.bias = match.bias ? b.plus(match.bias, other) : other;
    }
    return product;
  }
  return nullptr;
}

// Fused kernels do not broadcast the batch. Keys that were just added to a cache have that of the queries.
bool has_batch_of(Value x, Value query) {
  return x.dim(0) == query.dim(0) || (x.made_by<Concat>() && !x.dim(0).is_known() && !query.dim(0).is_known());
}

std::optional<Match> attention_at(Builder& b, const Node& n) {
  Match match;
  const Node* guard = n.input(0).made_by<Select>() ? n.input(0).producer() : nullptr;
  const Value weights = guard ? guard->input(2) : n.input(0);
  const auto* softmax = weights.made_by<Softmax>();
  if (!softmax || softmax->axis != 3 || softmax->log || softmax->beta != 1 || !is_used_once(n.input(0))) return {};
  const auto is_guard = [&](const Node* user) { return user == guard || user == guard->input(0).producer(); };
  if (guard && (weights.is_output() || !std::ranges::all_of(weights.users(), is_guard))) return {};
  const Node* scores = find_scores(b, source_of(weights), match);
  if (guard && (scalar_of(guard->input(1)) != 0.0 || !picks_blind_rows(guard->input(0), weights, match.bias)))
    return {};
  const std::optional<Heads> keys = scores ? heads_in(b, *scores) : std::nullopt;
  const std::optional<Heads> values = heads_in(b, n);
  if (!keys || !values || values->scale != 1 || keys->x.dim(1) != values->x.dim(1)) return {};

  const Scaled query = without_scale(scores->input(0));
  match.op.scale = static_cast<float>(match.op.scale * query.scale * keys->scale);
  match.query = query.x;
  match.key = keys->is_transposed ? keys->x : b.transpose(keys->x, {0, 1, 3, 2});
  match.value = values->is_transposed ? b.transpose(values->x, {0, 1, 3, 2}) : values->x;
  if (!(match.op.scale > 0) || !has_batch_of(match.key, query.x) || !has_batch_of(match.value, query.x)) return {};
  if (!match.bias) return match;

  const Value bias = b.with_rank(match.bias, 4);
  const auto widens_query = [&](int axis) { return query.x.dim(axis) == 1 && bias.dim(axis) != 1; };
  if (widens_query(0) || widens_query(2)) return {};
  const Value spread = b.broadcast_to(bias, {1, 1, query.x.dim(2), weights.dim(3)});
  match.bias = b.select(b.equal(spread, kLowest), std::nextafter(kLowest, 0.0F), spread);
  match.op.zeroes_blind_rows = guard != nullptr;
  return match;
}

Value attend(Builder& b, const Match& match) { return b.add(match.op, match.inputs()); }

Value attend_by_group(Builder& b, const Match& given) {
  const Dim heads = given.key.dim(1);
  Match match = given;
  match.query = grouped(b, given.query, heads);
  if (given.bias) {
    const Value bias = given.bias;
    match.bias =
        bias.dim(1) == 1 ? b.add(Tile{{1, 1, floor_div(given.query.dim(1), heads), 1}}, bias) : grouped(b, bias, heads);
  }
  return ungrouped(b, attend(b, match), given.query);
}

template <Value (*Attend)(Builder&, const Match&)>
Outcome recognize(Builder& b, const MatMul&, const Node& n) {
  const std::optional<Match> match = attention_at(b, n);
  return match ? Attend(b, *match) : Outcome::no_match();
}

// For a kernel that would give NaN: a query that sees no key is shown all of them, and its result is then dropped.
template <Value (*Attend)(Builder&, const Match&)>
Outcome recognize_with_own_guard(Builder& b, const MatMul&, const Node& n) {
  std::optional<Match> match = attention_at(b, n);
  if (!match || !match->op.zeroes_blind_rows) return Outcome::no_match();
  const Value sees = b.reduce(ReduceFn::max, b.cast(b.less(kLowest, match->bias), DType::float32), {3});
  match->bias = b.select(b.less(0, sees), match->bias, 0);
  match->op.zeroes_blind_rows = false;
  return b.times(Attend(b, *match), sees);
}

}  // namespace

Rules attention_patterns() {
  return {rule<MatMul, recognize<attend>>(), rule<MatMul, recognize_with_own_guard<attend>>(),
          rule<MatMul, recognize<attend_by_group>>(), rule<MatMul, recognize_with_own_guard<attend_by_group>>()};
}

Rules regrouping_patterns() { return {rule<MatMul, regroup_product>()}; }

}  // namespace opfit

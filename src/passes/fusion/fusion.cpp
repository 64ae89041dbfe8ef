#include "passes/fusion/fusion.h"

#include <algorithm>

#include "ops/attention.h"
#include "passes/fusion/patterns.h"
#include "passes/match.h"

namespace opfit {
namespace {

// The x of x * x or x ^ 2, or null.
Value squared_in(Value square) {
  const Node* product = binary_node(square, BinaryFn::mul);
  return product && product->input(0) == product->input(1) ? product->input(0) : base_of(square, 2);
}

Outcome recognize_rms_norm(Builder& b, const Binary& op, const Node& n) {
  const bool divides = op.fn == BinaryFn::div;
  if (!divides && op.fn != BinaryFn::mul) return Outcome::no_match();
  for (int side = 0; side < (divides ? 1 : 2); ++side) {
    const Value x = n.input(side);
    const Value sum = divides ? under_root(n.input(1)) : under_inverse_root(n.input(1 - side));
    if (!sum) continue;
    const Affine form = affine_form(sum);
    const auto* mean = form.x.made_by<Reduce>();
    if (mean == nullptr || mean->fn != ReduceFn::mean || mean->axes != Ints{x.rank() - 1}) continue;
    if (form.scale == 1 && form.shift >= 0 && squared_in(source_of(form.x)) == x && x.dim(-1).is_known())
      return b.add(RmsNormalize{static_cast<float>(form.shift)}, x);
  }
  return Outcome::no_match();
}

void apply_patterns(Graph& graph, const Rules& patterns, const std::function<bool(const Node&)>& is_legal) {
  for (Node* node : graph.nodes()) {
    for (const Rule& pattern : patterns) {
      if (node->erased || pattern.op != node->op.info() || !is_float32(node->output())) continue;
      Builder b;
      const Outcome outcome = attempt([&] { return pattern.apply(b, *node); });
      if (!outcome || !agree(outcome.values[0].type(), node->output().type())) continue;
      if (std::ranges::all_of(b.nodes_for(outcome.values), [&](const Node* made) { return is_legal(*made); }))
        b.apply(graph, *node, outcome);
    }
  }
}

}  // namespace

void fuse_attention(Graph& graph, const std::function<bool(const Node&)>& is_legal) {
  // Later layers go first: a fused op may spell its sizes otherwise, and the patterns after it would no longer match.
  for (const Rules& patterns :
       {attention_patterns(), regrouping_patterns(), rotary_patterns(), Rules{rule<Binary, recognize_rms_norm>()}}) {
    apply_patterns(graph, patterns, is_legal);
  }
  graph.prune();
}

}  // namespace opfit

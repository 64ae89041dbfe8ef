#include "quantize/masks.h"

#include <algorithm>

#include "passes/match.h"

namespace opfit {
namespace {

// Far more than scores that 8 bits can hold differ by, and little enough for an integer Add to keep their last step.
constexpr float kDepth = 4096;

}  // namespace

void soften_constant_masks(Graph& graph) {
  for (const Node* node : graph.nodes()) {
    const auto* softmax = node->as<Softmax>();
    if (!softmax || softmax->log || softmax->beta < 1 || !is_used_once(node->input(0))) continue;
    const std::optional<ConstantStep> step = constant_step(node->input(0));
    if (!step || step->fn != BinaryFn::add || !step->constant.is_constant()) continue;

    const auto is_above = [](Value x, float floor) {
      return std::ranges::all_of(x.constant().floats(), [&](float value) { return value >= floor; });
    };
    Builder b;
    const Value peaks = b.reduce(ReduceFn::max, step->constant, {softmax->axis});
    const Value softened = b.maximum(step->constant, -kDepth);
    if (!peaks.is_constant() || !softened.is_constant()) continue;
    if (is_above(step->constant, -kDepth) || !is_above(peaks, -kDepth / 8)) continue;
    Node& sum = *node->input(0).producer();
    graph.set_input(sum, sum.input(0) == step->x ? 1 : 0, graph.add_constant(softened.constant()));
  }
}

}  // namespace opfit

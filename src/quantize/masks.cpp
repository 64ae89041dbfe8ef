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
    if (!step || step->fn != BinaryFn::add || !step->constant.is_constant() || step->constant.type().count() == 0)
      continue;

    // Other values, such as a bias for each position, would be lost in a scale that covers the masked ones.
    const Tensor& mask = step->constant.constant();
    Floats values = mask.floats();
    const Floats peaks = Op(Reduce{ReduceFn::max, {softmax->axis}}).run({mask})[0].floats();
    if (!std::ranges::all_of(values, [](float value) { return value == 0 || value < -kDepth; })) continue;
    if (std::ranges::min(values) == 0 || std::ranges::min(peaks) < 0) continue;
    for (float& value : values) value = std::max(value, -kDepth);
    Node& sum = *node->input(0).producer();
    graph.set_input(sum, sum.input(0) == step->x ? 1 : 0, graph.add_constant(Tensor::of(mask.shape(), values)));
  }
}

}  // namespace opfit

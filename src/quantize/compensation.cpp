#include "quantize/compensation.h"

#include <algorithm>

#include "ops/all.h"
#include "quantize/channel_scaling.h"
#include "quantize/weights.h"

namespace opfit {

// Weights that several layers use are rounded plainly, so that their copies stay equal.
LayerMoments CompensatedWeights::moments_for(const Graph& graph) {
  LayerMoments moments;
  for (const Node* node : graph.nodes()) {
    if (has_own_weights(*node) && !node->as<ConvTranspose>() && node->input(1).only_user() == node) {
      moments.emplace(node, InputMoments(*node));
    }
  }
  return moments;
}

CompensatedWeights::CompensatedWeights(const Graph& graph, const LayerMoments& moments, const Scheme& scheme,
                                       Calibrator& calibrator) {
  for (const Node* node : graph.nodes()) {
    if (!moments.contains(node)) continue;
    const Tensor& weights = node->input(1).constant();
    const Tensor steps = calibrator.recall(fmt::format("steps_{}", layers_.size()), {DType::int8, {weights.count()}},
                                           [&] { return Weights(*node).compensated(scheme, moments.at(node)); });
    layers_.push_back({weights, steps});
  }
}

Tensor CompensatedWeights::steps_of(const Node& layer) const {
  const Tensor& weights = layer.input(1).constant();
  const auto has_them = [&](const Layer& each) { return each.weights.shares_elements_with(weights); };
  if (std::ranges::count_if(layers_, has_them) != 1) return {};
  return std::ranges::find_if(layers_, has_them)->steps;
}

}  // namespace opfit

#include "quantize/guess.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "quantize/calibrate.h"
#include "quantize/part_range.h"
#include "quantize/plan.h"
#include "quantize/weights.h"

namespace opfit {
namespace {

constexpr float kLargestGuess = 1e4F;
constexpr float kPixels = 64;  // a smaller estimate from the weights is too unreliable to use

// Estimates a layer's output range from its weights and bias, assuming inputs of magnitude 1.
PartRange bounds_of_product(const Node& node) {
  const Weights weights(node);
  Floats squares(weights.outputs());
  weights.for_each([&](int64_t output, int64_t, float weight) { squares[output] += weight * weight; });
  float reach = std::sqrt(std::ranges::max(squares));
  if (const Tensor bias = weights.bias()) reach += Statistics::of_all(bias).reach(0);
  return {-reach, reach};
}

std::optional<PartRange> guess_for(const Node& node, const Observations& seen) {
  if (is_probability(node)) return PartRange{0, 1};
  if (Weights::belong_to(node)) {
    const PartRange bounds = bounds_of_product(node);
    return bounds.high > kPixels ? std::optional(bounds) : std::nullopt;
  }
  const bool computes = node.as<Binary>() && std::ranges::any_of(node.inputs, is_weights);
  if (!node.as<Binary>() && !passes_values(node)) return std::nullopt;
  std::vector<PartRange> operands;
  for (const Value x : node.inputs) {
    if (x.dtype() != DType::float32) continue;
    const Statistics own = is_activation(x) ? seen.at(x) : Statistics::of_all(*known_values(x));
    if (!is_quantizable(own)) return std::nullopt;
    operands.push_back({own.low, own.high});
  }
  if (computes) return result_bounds(node, operands);
  return PartRange{std::ranges::min(operands, {}, &PartRange::low).low,
                   std::ranges::max(operands, {}, &PartRange::high).high};
}

}  // namespace

void guess_last_ranges(const Graph& graph, Observations& seen) {
  const Values values = activations(graph);
  ValueSet last;
  for (const Value x : std::views::reverse(values)) {
    const auto hands_on = [&](const Node* user) { return !is_product(*user) && last.contains(user->output()); };
    if (x.is_output() || std::ranges::any_of(x.users(), hands_on)) last.insert(x);
  }
  for (const Value x : values) {
    const std::optional<PartRange> guess =
        last.contains(x) && x.producer() ? guess_for(*x.producer(), seen) : std::nullopt;
    if (!guess) continue;
    // At least [0, 1], since a small constant factor may only be undoing a large range that is not known here.
    seen.at(x).low = std::clamp(guess->low, -kLargestGuess, 0.0F);
    seen.at(x).high = std::clamp(guess->high, 1.0F, kLargestGuess);
  }
}

}  // namespace opfit

#include "compile/accuracy_search.h"

#include <algorithm>

#include "quantize/plan.h"

namespace opfit {
namespace {

constexpr size_t kLayersMeasured = 48;

// Whether lifting the first `count` layers takes every convolution and matrix product or, without those, every layer.
bool leaves_no_work(std::span<const LayerNoise> layers, size_t count) {
  const auto multiplies = [](const LayerNoise& layer) { return is_product(*layer.node); };
  return count == layers.size() ||
         (std::ranges::any_of(layers, multiplies) && std::ranges::none_of(layers.subspan(count), multiplies));
}

// The least count from 1 to `most` that is enough, by doubling and then bisecting. Nothing if `most` is too few.
std::optional<size_t> fewest(size_t most, const std::function<bool(size_t)>& is_enough) {
  size_t too_few = 0;
  size_t enough = 1;
  for (; too_few < most && !is_enough(enough); enough = std::min(2 * enough, most)) too_few = enough;
  if (too_few == most) return std::nullopt;
  while (enough - too_few > 1) {
    const size_t middle = (too_few + enough) / 2;
    (is_enough(middle) ? enough : too_few) = middle;
  }
  return enough;
}

Quantizer::Lifted all_at(std::span<const LayerNoise> layers, Width width) {
  Quantizer::Lifted lifted;
  for (const LayerNoise& layer : layers) lifted[layer.node] = width;
  return lifted;
}

Strings names_of(std::span<const LayerNoise> layers, Width width) {
  Strings names;
  for (const LayerNoise& layer : layers)
    names.push_back(fmt::format("{} ({})", Problem::at(*layer.node, {}).layer.name, width));
  return names;
}

}  // namespace

Lifting lift_until_accurate(const Graph& float_graph, const Quantizer& quantizer, const Scheme& scheme,
                            const AccuracyGoal& goal) {
  const auto score_of = [&](Graph graph) {
    quantizer.split_outputs(graph);
    return goal.score(std::move(graph));
  };
  const double float_score = score_of(float_graph.clone());
  double latest = 0;
  double latest_accepted = 0;
  const auto meets_goal = [&](const Quantizer::Lifted& lifted) {
    latest = score_of(quantizer.quantized(lifted));
    const bool is_enough = float_score - latest <= goal.max_drop;
    if (is_enough) latest_accepted = latest;
    return is_enough;
  };
  if (meets_goal({})) return {.float_score = float_score, .score = latest_accepted};

  const std::vector<LayerNoise> costliest = quantizer.costliest_layers(kLayersMeasured, true);
  const std::span<const LayerNoise> layers = costliest;
  for (const Width width : scheme.wider_widths()) {
    const std::optional<size_t> count =
        fewest(layers.size(), [&](size_t tried) { return meets_goal(all_at(layers.first(tried), width)); });
    if (!count) continue;
    if (width == Width::float32 && leaves_no_work(layers, *count)) break;
    return {all_at(layers.first(*count), width), names_of(layers.first(*count), width), float_score, latest_accepted};
  }
  // Once all the products are float, rounding the values between them would only lose accuracy and time.
  if (scheme.float_allowed && meets_goal(quantizer.all_in_float()))
    return {quantizer.all_in_float(), names_of(layers, Width::float32), float_score, latest_accepted};
  decline("the score falls from {:g} to {:g}, by more than {:g}, even with all that {} allows. Nothing was written",
          float_score, latest, goal.max_drop, goal.target_name);
}

}  // namespace opfit

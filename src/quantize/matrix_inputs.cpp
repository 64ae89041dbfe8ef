#include "quantize/matrix_inputs.h"

#include <algorithm>
#include <cmath>

#include "engine/engine.h"
#include "passes/match.h"

namespace opfit {
namespace {

constexpr double kEnoughRows = 8192;      // tokens, patches or samples; more hardly changes the result
constexpr int64_t kRowsPerSample = 1024;  // so that no one sample decides
constexpr int64_t kStretch = 2048;        // errors are passed on among this many inputs, so cost grows with the weights

// Looks through ops that leave each row as it is.
Value unwrapped(Value x) {
  const auto keeps_rows = [](Value each) {
    const bool only_moves = each.made_by<Cast>() || each.made_by<Reshape>();
    return only_moves && source_of(each).rank() > 0 && source_of(each).dim(-1) == each.dim(-1);
  };
  while (keeps_rows(x)) x = source_of(x);
  return x;
}

// Without data: where x is `gain * y + shift`, as after a normalization, each channel of y is taken to have a mean of
// 0 and a variance of 1.
Floats mean_squares_from_gain(Value x, int64_t channels) {
  const auto per_channel = [&](Value value, BinaryFn fn) {
    const std::optional<ConstantStep> step = constant_step(unwrapped(value));
    const bool fits = step && step->fn == fn && step->constant.rank() > 0 && step->constant.dim(-1) == channels &&
                      step->constant.type().count() == channels;
    return fits ? step : std::nullopt;
  };
  const auto shift = per_channel(x, BinaryFn::add);
  const auto gain = per_channel(shift ? shift->x : x, BinaryFn::mul);
  if (!gain) return {};
  Floats squares(channels);
  for (const auto& step : {gain, shift}) {
    const std::optional<Tensor> known = step ? known_values(step->constant) : std::nullopt;
    const Floats values = known ? known->floats() : Floats(channels);
    for (int64_t i = 0; i < channels; ++i) squares[i] += values[i] * values[i];
  }
  return squares;
}

// A copy of the graph that computes the inputs of these layers, and nothing after them.
Graph up_to_inputs_of(const Graph& graph, const std::vector<const Node*>& layers) {
  Graph copy = graph.clone();
  const std::vector<Node*> originals = graph.nodes();
  const std::vector<Node*> copies = copy.nodes();
  std::unordered_map<const Node*, const Node*> copy_of;
  for (size_t i = 0; i < originals.size(); ++i) copy_of[originals[i]] = copies[i];
  std::vector<Port> outputs;
  outputs.reserve(layers.size());
  for (const Node* layer : layers) outputs.push_back({.value = copy_of.at(layer)->input(0)});
  copy.set_outputs(std::move(outputs));
  copy.prune();
  return copy;
}

// How many rows the average weight is multiplied by in one sample.
double rows_per_weight(const std::vector<const Node*>& layers, const Tensors& inputs) {
  double rows = 0;
  double weights = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    const auto count = static_cast<double>(layers[i]->input(1).constant().count());
    rows += count * static_cast<double>(std::min(inputs[i].count() / inputs[i].shape().back(), kRowsPerSample));
    weights += count;
  }
  return std::max(rows / weights, 1.0);
}

}  // namespace

MatrixInputs::MatrixInputs(const Graph& graph, const std::vector<const Node*>& layers, const CalibrationData& data) {
  std::vector<const Node*> measured;  // one for each distinct input
  for (const Node* layer : layers) {
    if (moments_.try_emplace(layer->input(0), *layer, kStretch).second) measured.push_back(layer);
  }
  if (measured.empty()) return;
  const Graph front = up_to_inputs_of(graph, measured);
  const Engine engine(front);
  engine::ThreadPool threads(0);

  samples_used_ = 1;
  for (size_t sample = 0; sample < samples_used_; ++sample) {
    const Tensors inputs = engine.run(data.sample(sample * data.count / samples_used_));
    if (sample == 0) {
      const double needed = std::ceil(kEnoughRows / rows_per_weight(measured, inputs));
      samples_used_ = std::min(data.count, static_cast<size_t>(needed));
    }
    threads.for_each(std::ssize(measured), 1, [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) {
        InputMoments& moments = moments_.at(measured[i]->input(0));
        moments.add(moments.rows_of(inputs[i], kRowsPerSample, sample));
      }
    });
    if (data.progress) data.progress("measuring the layers' inputs", sample + 1, samples_used_);
  }
}

InputModel MatrixInputs::of(const Node& layer) const {
  const Value x = layer.input(0);
  if (const auto found = moments_.find(x); found != moments_.end()) {
    return {found->second.mean_squares(), found->second.feedback(0)};
  }
  return {mean_squares_from_gain(x, layer.input(1).dim(layer.as<MatMul>()->transpose_b ? 1 : 0).value())};
}

bool is_gated(Value x) {
  const Node* product = binary_node(unwrapped(x), BinaryFn::mul);
  return product != nullptr && std::ranges::all_of(product->inputs, [&](Value factor) {
           return !is_weights(factor) && factor.rank() > 0 && factor.dim(-1) == x.dim(-1);
         });
}

}  // namespace opfit

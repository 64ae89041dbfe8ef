#include "quantize/equalize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "passes/match.h"
#include "quantize/balance.h"
#include "quantize/calibrate.h"
#include "quantize/channel_scaling.h"

namespace opfit {
namespace {

constexpr double kWorthwhile = 1.1;  // a smaller gain is within the error of the estimate
constexpr double kWorthAnOp = 1.5;
constexpr float kByteSteps = 255;
constexpr float kClosedGate = -6.5F;  // below this, an 8-bit sigmoid is 0

// Collects the layers with weights that read `x`, perhaps through ops that keep its channels. Returns false if `x` has
// any other use.
bool find_readers(Value x, std::vector<Node*>& readers, int depth = 0) {
  return !x.is_output() && depth < 8 &&
         std::all_of(
             x.users().begin(), x.users().end(),
             [&](Node* user) {
               if (!reads_with_weights(*user, x))
                 return keeps_channels(*user) && find_readers(user->output(), readers, depth + 1);
               readers.push_back(user);
               return true;
             });
}

std::optional<ConstantStep> plain_step(Value x) {
  const std::optional<ConstantStep> step = constant_step(x);
  if (!step || !step->constant.is_constant() || step->fn == BinaryFn::div) return std::nullopt;
  const bool would_grow = step->constant.type().count() != 1 && step->constant.dim(-1) != x.dim(-1);  // a spatial mask
  return would_grow ? std::nullopt : step;
}

// The nodes upstream whose constants must change to scale the channels of `x`. The last is the one that absorbs the
// factors. Empty if `x` cannot be scaled.
std::vector<Node*> find_makers(Value x) {
  std::vector<Node*> makers;
  for (Node* node = x.producer(); node != nullptr && node->is_core(); node = x.producer()) {
    const std::optional<ConstantStep> step = plain_step(x);
    if (step || has_own_weights(*node)) makers.push_back(node);
    if (step ? !step->is_shift() : has_own_weights(*node)) return makers;
    if (!step && !is_homogeneous(*node)) break;
    // With a shift between the Clip and the value, the value's ranges do not show how near a channel is to the bound.
    if (const auto* clip = node->as<Clip>(); clip && clip->high < kInfinity && !makers.empty()) break;
    x = step ? step->x : node->input(0);
    if (!is_used_once(x)) break;
  }
  return {};
}

bool has_upper_bound(Value x) {
  for (; x.producer() && is_homogeneous(*x.producer()); x = source_of(x)) {
    if (x.made_by<Clip>() && x.made_by<Clip>()->high < kInfinity) return true;
  }
  return false;
}

// With an upper bound such as Relu6's, a channel may be scaled up only as far as the strongest channel. The bound then
// clips nothing that the quantized range would not clip too.
bool equalize_across_layers(Graph& graph, Value x, const Statistics& seen, const Scheme& scheme) {
  std::vector<Node*> readers;
  const std::vector<Node*> makers = find_makers(x);
  if (makers.empty() || !find_readers(x, readers) || readers.empty()) return false;

  Floats factors;
  const Node& maker = *makers.back();
  if (Weights::belong_to(maker) && !Weights(maker).are_per_channel(scheme)) {
    if (has_upper_bound(x)) return false;
    factors = balance_weights(maker, readers);
  } else {
    Balance balance = best_balance(reaches(seen), seen, readers, scheme);
    if (balance.gain < kWorthwhile) return false;
    factors = std::move(balance.factors);
  }
  for (Node* node : makers) multiply_maker(graph, *node, factors);
  divide_readers(graph, readers, factors);
  return true;
}

bool smooth(Graph& graph, Value x, const Statistics& seen, const Scheme& scheme) {
  std::vector<Node*> readers = x.users();
  // Between ONNX Runtime's integer convolutions, the Mul would itself need a rounded input. On a residual path, it
  // would keep OpenVINO from fusing the sum into a convolution.
  const bool is_residual = std::ranges::any_of(
      readers, [](const Node* user) { return user->as<Binary>() && user->as<Binary>()->fn == BinaryFn::add; });
  const bool suits_convolutions = scheme.coverage == Coverage::products && !is_residual;
  std::erase_if(readers, [&](const Node* user) {
    return !reads_with_weights(*user, x) || (!user->as<MatMul>() && !suits_convolutions);
  });
  if (readers.empty()) return false;
  const Balance balance = best_balance(reaches(seen), seen, readers, scheme);
  if (balance.gain < kWorthAnOp) return false;

  divide_readers(graph, readers, balance.factors);
  Builder b;
  b.set_sources(readers[0]->sources);
  const Value scaled = b.times(x, b.constant(Tensor::of_floats(balance.factors)));
  b.append_to(graph);
  for (Node* reader : readers) graph.set_input(*reader, 0, scaled);
  return true;
}

// A depthwise layer's channel is as quiet as its one input, so its own spread says nothing. This gives what each makes
// of that input's maximum, in one cell or in all. Empty if x comes from another layer.
Floats depthwise_responses(Value x, const Observations& seen) {
  const Node* layer = x.producer();
  if (!x.made_by<Conv>() || !Weights::belong_to(*layer) || layer->input(1).dim(-1) != 1) return {};
  const Value padded = layer->input(0);
  const Statistics* input = channel_statistics(padded.made_by<Pad>() ? source_of(padded) : padded, seen);
  if (input == nullptr || input->channels() != static_cast<size_t>(padded.dim(-1).value())) return {};
  const Weights weights(*layer);
  Floats largest(weights.outputs());
  Floats sums(weights.outputs());
  weights.for_each([&](int64_t output, int64_t channel, float weight) {
    largest[output] = std::max(largest[output], weight * input->channel_high[channel]);
    sums[output] += weight * input->channel_high[channel];
  });
  for (size_t c = 0; c < sums.size(); ++c) largest[c] = std::max(largest[c], sums[c]);
  return largest;
}

struct Gate {
  std::vector<Node*> readers;
  Balance balance;
};

std::optional<Gate> gate_of(const Node& n, const Observations& seen, const Scheme& scheme) {
  const auto* op = n.as<Unary>();
  if (!op || (op->fn != UnaryFn::silu && op->fn != UnaryFn::hard_swish)) return std::nullopt;
  const Value x = n.input(0);
  const Statistics* before = channel_statistics(x, seen);
  const Statistics* after = channel_statistics(n.output(), seen);
  Gate gate;
  if (!before || !after || !is_used_once(x) || !x.producer() || !has_own_weights(*x.producer()) ||
      !find_readers(n.output(), gate.readers) || gate.readers.empty()) {
    return std::nullopt;
  }
  Floats reach;
  for (size_t c = 0; c < before->channels(); ++c) {
    reach.push_back(std::max(before->channel_high[c], -std::max(before->channel_low[c], kClosedGate)));
  }
  gate.balance = best_balance(reach, *after, gate.readers, scheme);
  return gate;
}

}  // namespace

void allow_for_rare_values(const Graph& graph, Observations& seen) {
  constexpr double kDeviations = 3;
  for (const Node* node : graph.nodes()) {
    const auto* clip = node->as<Clip>();
    const Statistics* before = clip && clip->low == 0 ? channel_statistics(node->input(0), seen) : nullptr;
    if (!before || !channel_statistics(node->output(), seen)) continue;
    Statistics& after = seen.at(node->output());
    Floats likely = depthwise_responses(node->input(0), seen);
    likely.resize(after.channels());
    for (size_t c = 0; c < after.channels(); ++c) {
      const double deviation = std::sqrt(std::max(before->power(c) - before->mean(c) * before->mean(c), 0.0));
      likely[c] = std::max(likely[c], static_cast<float>(kDeviations * deviation));
      after.channel_high[c] = std::clamp(likely[c], after.channel_high[c], after.high);
    }
  }
}

Equalized equalize(Graph& graph, const Observations& seen, const Scheme& scheme) {
  Equalized done;
  for (const Node* node : graph.nodes()) {
    if (node->outputs.size() != 1) continue;
    const Value x = node->output();
    const Statistics* statistics = channel_statistics(x, seen);
    if (statistics == nullptr) continue;
    if (equalize_across_layers(graph, x, *statistics, scheme)) {
      ++done.across_layers;
    } else if (scheme.coverage != Coverage::all && !keeps_channels(*node) && smooth(graph, x, *statistics, scheme)) {
      ++done.smoothed;
    }
  }
  graph.sort();
  return done;
}

bool equalize_outgrown(Graph& graph, const Observations& earlier, Observations seen, const Scheme& scheme) {
  constexpr float kOutgrown = 2;
  allow_for_rare_values(graph, seen);
  std::erase_if(seen, [&](const auto& entry) {
    const auto& [x, now] = entry;
    const auto before = earlier.find(earlier.contains(x) || !plain_step(x) ? x : plain_step(x)->x);  // smoothing's Mul
    return before == earlier.end() || !(now.high - now.low > kOutgrown * (before->second.high - before->second.low));
  });
  const Equalized done = equalize(graph, seen, scheme);
  return done.across_layers + done.smoothed > 0;
}

std::vector<GatedLayer> gated_layers(const Graph& graph, const Observations& seen, const Scheme& scheme) {
  std::vector<GatedLayer> layers;
  for (Node* node : graph.nodes()) {
    const std::optional<Gate> gate = gate_of(*node, seen, scheme);
    if (gate && gate->balance.gain > kWorthAnOp) layers.push_back({node, gate->balance.gain});
  }
  std::stable_sort(layers.begin(), layers.end(),
                   [](const GatedLayer& a, const GatedLayer& b) { return a.estimated_gain > b.estimated_gain; });
  return layers;
}

std::optional<GrownGate> equalize_gated(Graph& graph, Node& activation, const Observations& seen,
                                        const Scheme& scheme) {
  const std::optional<Gate> gate = gate_of(activation, seen, scheme);
  if (!gate) return std::nullopt;
  Floats factors = gate->balance.factors;
  for (float& factor : factors)
    factor = kByteSteps / std::ceil(kByteSteps / factor);  // makes 1 / factor exact in 8 bits
  const Value x = activation.input(0);
  divide_readers(graph, gate->readers, factors);
  multiply_maker(graph, *x.producer(), factors);

  Builder b;
  const Value grown = b.clip(x, kClosedGate * std::ranges::max(factors), kInfinity);
  const Value plain = b.times(grown, b.constant(Tensor::of_floats(inverses(factors))));
  const Value opening = activation.as<Unary>()->fn == UnaryFn::silu ? b.unary(UnaryFn::sigmoid, plain)
                                                                    : b.times(b.clip(b.plus(plain, 3), 0, 6), 1.0 / 6);
  b.apply(graph, activation, b.times(grown, opening));
  return GrownGate{grown, factors};
}

void GrownGate::drop_closed_values(Observations& seen) const {
  Statistics& grown = seen.at(value);
  if (grown.channels() != factors.size()) return;
  float floor = 0;
  for (size_t c = 0; c < factors.size(); ++c)
    floor = std::min(floor, std::max(grown.channel_low[c], kClosedGate * factors[c]));
  grown.low = std::max(grown.low, floor);
  grown.histogram.clamp_below(floor);
}

}  // namespace opfit

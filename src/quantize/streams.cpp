#include "quantize/streams.h"

#include <algorithm>
#include <cmath>

#include "ops/all.h"
#include "quantize/balance.h"
#include "quantize/calibrate.h"
#include "quantize/channel_scaling.h"
#include "quantize/plan.h"

namespace opfit {
namespace {

constexpr double kWorthwhile = 2;  // the estimate spans many layers, and is rough

// Values that are joined by sums, and so must be scaled together.
struct Stream {
  Values values;  // in execution order
  std::vector<Node*> makers;
  std::vector<Node*> readers;
  bool is_scalable = true;
};

bool is_sum(const Node& n) {
  const auto is_term = [&](Value x) { return is_activation(x) && x.rank() > 0 && x.dim(-1) == n.output().dim(-1); };
  return n.as<Binary>() && n.as<Binary>()->fn == BinaryFn::add && std::ranges::all_of(n.inputs, is_term);
}

bool passes_factors(const Node& n) {
  const bool is_bounded = n.as<Clip>() && n.as<Clip>()->high < kInfinity;
  return is_sum(n) || keeps_channels(n) || (is_homogeneous(n) && !is_bounded);
}

// Adds the stream's values to `visited`.
Stream stream_around(const Node& sum, const Graph& graph, const Observations& seen, const Scheme& scheme,
                     ValueSet& visited) {
  Stream stream;
  ValueSet members;
  for (Values pending{sum.output()}; !pending.empty();) {
    const Value x = pending.back();
    pending.pop_back();
    if (!is_activation(x) || !members.insert(x).second) continue;
    if (x.is_output() || !channel_statistics(x, seen)) stream.is_scalable = false;
    Node* maker = x.producer();
    if (maker && passes_factors(*maker)) {
      pending.insert(pending.end(), maker->inputs.begin(), maker->inputs.end());
    } else if (maker && has_own_weights(*maker) && Weights(*maker).are_per_channel(scheme)) {
      stream.makers.push_back(maker);
    } else {
      stream.is_scalable = false;
    }
    for (Node* user : x.users()) {
      if (passes_factors(*user)) {
        pending.push_back(user->output());
      } else if (reads_with_weights(*user, x) && seen.contains(user->output())) {
        stream.readers.push_back(user);
      } else {
        stream.is_scalable = false;
      }
    }
  }
  stream.values = activations(graph);
  std::erase_if(stream.values, [&](Value x) { return !members.contains(x); });
  visited.merge(members);
  return stream;
}

bool is_rounded(Value x) { return !fused_clip(*x.producer()) && !passes_values(*x.producer()); }

double total_variance(const Statistics& seen) {
  double sum = 0;
  for (size_t c = 0; c < seen.channels(); ++c) sum += seen.power(c) - seen.mean(c) * seen.mean(c);
  return sum;
}

// The step of one rounding that is as noisy as all those that each value has been through.
ValueMap<double> accumulated_steps(const Stream& stream, const Floats& factors, const Observations& seen,
                                   const Scheme& scheme) {
  ValueMap<double> steps;
  for (const Value x : stream.values) {
    double step = is_rounded(x) ? activation_step(reaches(seen.at(x)), factors, seen.at(x), scheme) : 0;
    for (const Value input : x.producer()->inputs) {
      if (passes_factors(*x.producer()) && steps.contains(input)) step = std::hypot(step, steps.at(input));
    }
    steps[x] = step;
  }
  return steps;
}

// The readers' outputs differ in size, so the noise in each counts relative to its signal.
Balance balance_of(const Stream& stream, const Observations& seen, const Scheme& scheme) {
  Floats reach(seen.at(stream.values.front()).channels());
  for (const Value x : stream.values) {
    for (size_t c = 0; is_rounded(x) && c < reach.size(); ++c) reach[c] = std::max(reach[c], seen.at(x).reach(c));
  }
  const std::vector<Floats> candidates = candidate_factors(reach);
  std::vector<ValueMap<double>> steps;
  steps.reserve(candidates.size());
  for (const Floats& factors : candidates) steps.push_back(accumulated_steps(stream, factors, seen, scheme));

  std::vector<double> noise(candidates.size());
  for (const Node* reader : stream.readers) {
    const double signal = total_variance(seen.at(reader->output()));
    if (!(signal > 0)) continue;
    const Weights weights(*reader);
    const Value x = reader->input(0);
    for (size_t i = 0; i < candidates.size(); ++i) {
      noise[i] += noise_power(weights, scheme, candidates[i], seen.at(x), steps[i].at(x)) / signal;
    }
  }
  return least_noisy(candidates, noise);
}

}  // namespace

int equalize_streams(Graph& graph, Observations& seen, const Scheme& scheme) {
  int equalized = 0;
  ValueSet visited;
  for (const Node* node : graph.nodes()) {
    if (!is_sum(*node) || !is_activation(node->output()) || visited.contains(node->output())) continue;
    const Stream stream = stream_around(*node, graph, seen, scheme, visited);
    if (!stream.is_scalable) continue;
    const Balance balance = balance_of(stream, seen, scheme);
    if (balance.gain < kWorthwhile) continue;
    for (Node* maker : stream.makers) multiply_maker(graph, *maker, balance.factors);
    divide_readers(graph, stream.readers, balance.factors);
    for (const Value x : stream.values) seen.at(x).scale_channels(balance.factors);
    ++equalized;
  }
  return equalized;
}

}  // namespace opfit

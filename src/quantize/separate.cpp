#include "quantize/separate.h"

#include <algorithm>
#include <ranges>

#include "passes/match.h"
#include "quantize/balance.h"
#include "quantize/calibrate.h"
#include "quantize/channel_scaling.h"
#include "quantize/part_builder.h"
#include "quantize/plan.h"
#include "quantize/trace.h"

namespace opfit {
namespace {

constexpr float kHeadroom = 1.25F;
constexpr float kAnyGrowth = 1e9F;
// The factor by which noise must fall to justify scaling parts up. It is high because the scaled value has no
// histogram, so its range cannot be narrowed by clipping.
constexpr double kWorthGrowing = 4;

Floats channel_reaches(const Mixture& mixture) {
  Floats reaches;
  for (const int64_t owner : mixture.owners) reaches.push_back(mixture.parts[owner].reach());
  return reaches;
}

// The statistics after each channel is scaled by its factor. The histogram is dropped, since it is not per channel.
Statistics with_grown_channels(Statistics seen, const Floats& factors) {
  seen.scale_channels(factors);
  seen.histogram = {};
  return seen;
}

// Unlike reads_with_weights(), also where other layers share those weights.
bool multiplies_by_weights(const Node& n, Value x) { return Weights::belong_to(n) && n.input(0) == x; }

const Mixture* uneven(const Mixtures& mixtures, Value x) {
  const auto found = mixtures.find(x);
  return found != mixtures.end() && found->second.is_uneven ? &found->second : nullptr;
}

// One final layer may output both pixels and scores. Scales its weak channels up in its weights, and back down with a
// Mul after it.
void grow_last_layers(Graph& graph, Observations& seen, Width width) {
  const ValueSet near_outputs = values_near_outputs(graph);
  for (Node* node : graph.nodes()) {
    if (!Weights::belong_to(*node) || !near_outputs.contains(node->output())) continue;
    const Value y = node->output();
    const std::optional<Mixture> mixture = uneven_channels(y, seen, width);
    if (!mixture) continue;
    Floats factors = channel_reaches(*mixture);
    for (float& factor : factors) factor = std::max(mixture->parts[0].reach() / (factor * kHeadroom), 1.0F);
    Weights weights(*node);
    weights.scale_outputs(factors);
    weights.store(graph, *node);

    Builder b;
    b.set_sources(node->sources);
    const Value shrunk = b.times(y, b.constant(Tensor::of_floats(inverses(factors))));
    graph.replace_uses(y, shrunk);
    b.append_to(graph);
    seen[shrunk] = seen.at(y);
    seen[y] = with_grown_channels(seen.at(y), factors);
  }
  graph.sort();
}

// Rewrites the users of uneven mixtures so that they no longer read the mixed tensor.
class Rearranger {
 public:
  Rearranger(Graph& graph, Observations& seen, const Scheme& scheme)
      : graph_(graph), seen_(seen), scheme_(scheme), mixtures_(trace_mixtures(graph, seen, scheme.width)) {}

  void run(Separation& result) {
    for (const Value x : activations(graph_)) {
      if (x.producer()) b_.set_sources(x.producer()->sources);
      if (uneven(mixtures_, x)) {
        grow_for_weights(x);
      } else if (mixtures_.contains(x) && std::ranges::any_of(x.producer()->inputs, is_uneven_)) {
        compute_by_parts(x);
      }
    }
    std::vector<Port> ports = graph_.outputs();
    for (Port& port : ports) {
      const Mixture* mixture = uneven(mixtures_, port.value);
      if (!mixture || mixture->parts.size() == 1) continue;
      const JoinedOutput output = join_last(port, *mixture);
      (scheme_.split_outputs && !output.runs.empty() ? result.split : result.joins.outputs).push_back(output);
    }
    result.rearranged = static_cast<int>(replaced_.size() + rerouted_.size());

    b_.append_to(graph_);
    graph_.set_outputs(ports);
    for (const auto& [reader, x] : rerouted_) graph_.set_input(*reader, 0, x);
    // In reverse, since a later replacement may be built on an earlier one.
    for (const auto& [old_value, new_value] : std::views::reverse(replaced_)) graph_.replace_uses(old_value, new_value);
    graph_.sort();
    graph_.prune();
    bound_moved_values();
  }

 private:
  // The parts of x, each multiplied by its entry in `growth` if there are any. Empty if they cannot be separated.
  Values runs_of(Value x, const Floats& growth = {}) {
    return attempt([&] {
             Values values;
             for (const auto& [value, part] : parts_.runs_of(x)) {
               const float factor = growth.empty() ? 1 : growth[part];
               const PartRange& bounds = mixtures_.at(x).parts[part];
               values.push_back(factor == 1 ? value : b_.times(value, factor));
               if (factor != 1) seen_[values.back()] = {.low = bounds.low * factor, .high = bounds.high * factor};
             }
             return values;
           })
        .values;
  }

  // Computes x from the separate parts of its uneven input. Examples are a Slice that takes the scores, and a division
  // that brings the boxes down to the scores' range.
  void compute_by_parts(Value x) {
    const Values runs = runs_of(x);
    if (runs.empty()) return;
    const Value twin = b_.concat(runs, mixtures_.at(x).axis);
    if (twin.is_constant()) return;
    if (!twin.is_used()) seen_[twin] = seen_.at(x);
    if (twin.name().empty()) twin.data().name = x.name();
    replaced_.emplace_back(x, twin);
  }

  // Scales the weak parts up before they are joined, and scales down the weights that read them.
  void grow_for_weights(Value x) {
    const Mixture& mixture = mixtures_.at(x);
    std::vector<Node*> readers = x.users();
    std::erase_if(readers, [&](const Node* user) { return !multiplies_by_weights(*user, x); });
    if (readers.empty() || mixture.axis != x.rank() - 1 || seen_.at(x).channels() == 0) return;
    const Balance balance = best_balance(channel_reaches(mixture), seen_.at(x), readers, scheme_, kAnyGrowth);
    if (balance.gain < kWorthGrowing) return;

    Floats growth(mixture.parts.size());
    for (size_t c = 0; c < mixture.owners.size(); ++c) growth[mixture.owners[c]] = balance.factors[c];
    b_.set_sources(readers[0]->sources);
    const Values runs = runs_of(x, growth);
    const Value grown =
        runs.empty() ? b_.times(x, b_.constant(Tensor::of_floats(balance.factors))) : b_.concat(runs, -1);
    seen_[grown] = with_grown_channels(seen_.at(x), balance.factors);
    for (Node* reader : readers) {
      Weights weights(*reader);
      weights.scale_inputs(inverses(balance.factors));
      weights.store(graph_, *reader);
      rerouted_.emplace_back(reader, grown);
    }
  }

  // Rebuilds an output that is to be split, so that its parts are joined only by a final Concat.
  JoinedOutput join_last(Port& port, const Mixture& mixture) {
    JoinedOutput output{.name = port.name, .fewest_levels = mixture.fewest_levels, .axis = mixture.axis};
    const Values runs = runs_of(port.value);
    for (const Value run : runs) output.runs.push_back(run.dim(mixture.axis).value());
    if (runs.empty() || !scheme_.split_outputs) return output;
    b_.set_sources(port.value.producer()->sources);
    const Value joined = b_.concat(runs, mixture.axis);
    seen_[joined] = seen_.at(port.value);
    port.value = joined;
    return output;
  }

  void bound_moved_values() {
    for (const Value y : activations(graph_)) {
      if (seen_.contains(y)) continue;
      Statistics bounds;
      for (const Value x : y.producer()->inputs) {
        if (x.dtype() != DType::float32) continue;
        const Statistics own = is_activation(x) ? seen_.at(x) : Statistics::of_all(*known_values(x));
        bounds.low = std::min(bounds.low, own.low);
        bounds.high = std::max(bounds.high, own.high);
      }
      if (const auto* pad = y.producer()->as<Pad>())
        bounds.merge(Statistics::of_all(Tensor::scalar(y.dtype(), pad->value)));
      seen_[y] = {.low = bounds.low, .high = bounds.high};
    }
  }

  Graph& graph_;
  Observations& seen_;
  const Scheme& scheme_;
  const Mixtures mixtures_;
  const std::function<bool(Value)> is_uneven_ = [this](Value x) { return uneven(mixtures_, x) != nullptr; };
  Builder b_;
  PartBuilder parts_{b_, mixtures_, seen_};
  std::vector<std::pair<Value, Value>> replaced_;
  std::vector<std::pair<Node*, Value>> rerouted_;
};

// Also keeps in float the arithmetic that only float layers read, such as box decoding. In 8 bits it would be off by
// whole pixels, and save almost no time.
bool extend_float_to(Value x, std::unordered_set<const Node*>& layers) {
  const Node* node = is_activation(x) && !x.is_output() ? x.producer() : nullptr;
  if (node == nullptr || !node->is_core() || layers.contains(node)) return false;
  if (!node->as<Binary>() && node->op.traits().category != OpCategory::movement) return false;
  if (!std::ranges::all_of(x.users(), [&](const Node* user) { return layers.contains(user); })) return false;
  layers.insert(node);
  bool computes = node->as<Binary>() != nullptr;
  for (const Value input : node->inputs) computes = extend_float_to(input, layers) || computes;
  if (!computes) layers.erase(node);
  return computes;
}

// An uneven value may be quantized only if it leads to nothing but layers with weights, where its weak parts matter
// little. Otherwise it stays float, with the layers that produce and read it.
void choose_float_layers(const Graph& graph, const Mixtures& mixtures, Separation& result) {
  const auto is_uneven = [&](Value x) { return uneven(mixtures, x) != nullptr; };
  ValueSet split;
  for (const Port& port : graph.outputs()) {
    if (std::ranges::count(result.split, port.name, &JoinedOutput::name) > 0) split.insert(port.value);
  }
  const Values values = activations(graph);
  for (const Value x : std::views::reverse(values)) {
    if (!is_uneven(x)) continue;
    const bool has_parts = mixtures.at(x).parts.size() > 1;
    bool is_needed = x.is_output();
    for (const Node* user : x.users()) {
      const bool hands_on = std::ranges::all_of(user->outputs, is_uneven);
      if (multiplies_by_weights(*user, x) || (hands_on && !result.unrounded.contains(user->output()))) continue;
      is_needed = true;
      const bool is_new = result.float_layers.insert(user).second;
      if (is_new && !hands_on && has_parts) result.joins.readers.push_back(Problem::at(*user, {}).layer);
    }
    if (!is_needed) continue;
    result.unrounded.insert(x);
    const Node* maker = x.producer();
    if (maker == nullptr) continue;
    result.float_layers.insert(maker);
    for (Value moved = x; is_an_input(moved) && moved.producer(); moved = source_of(moved)) {
      result.float_layers.insert(moved.producer());
      result.unrounded.insert(source_of(moved));
    }
    if (has_parts && !split.contains(x) && !is_an_input(x) && std::ranges::none_of(maker->inputs, is_uneven))
      result.joins.origins.push_back(Problem::at(*maker, {}).layer);
  }
  for (const Value x : std::views::reverse(values)) {
    if (!result.unrounded.contains(x) || !x.producer() || split.contains(x)) continue;
    for (const Value input : x.producer()->inputs) extend_float_to(input, result.float_layers);
  }
}

}  // namespace

Separation separate_ranges(Graph& graph, Observations& seen, const Scheme& scheme) {
  Separation result;
  grow_last_layers(graph, seen, scheme.width);
  Rearranger(graph, seen, scheme).run(result);
  choose_float_layers(graph, trace_mixtures(graph, seen, scheme.width), result);
  return result;
}

void split_output(Graph& graph, const JoinedOutput& output) {
  std::vector<Port> ports = graph.outputs();
  const auto joined = std::ranges::find(ports, output.name, &Port::name);
  const Value whole = joined->value;
  Builder b;
  b.set_sources(whole.producer()->sources);
  Values runs = whole.producer()->inputs;
  const auto length = [&](Value run) { return run.dim(output.axis); };
  const bool is_last_concat = whole.made_by<Concat>() && whole.made_by<Concat>()->axis == output.axis &&
                              std::ranges::equal(runs, to_shape(output.runs), {}, length);
  if (!is_last_concat) runs = b.split(whole, output.axis, to_shape(output.runs));
  b.append_to(graph);

  std::vector<Port> parts;
  for (const Value run : runs) parts.push_back({fmt::format("{}_{}", output.name, parts.size()), run});
  ports.insert(ports.erase(joined), parts.begin(), parts.end());
  graph.set_outputs(ports);
}

}  // namespace opfit

#include "quantize/quantizer.h"

#include <algorithm>
#include <cmath>

#include "ops/all.h"
#include "quantize/calibrate.h"
#include "quantize/coarse_values.h"
#include "quantize/emit.h"
#include "quantize/equalize.h"
#include "quantize/guess.h"
#include "quantize/masks.h"
#include "quantize/normalizations.h"
#include "quantize/separate.h"
#include "quantize/streams.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr size_t kChannelSamples = 32;  // enough to tell strong channels from weak ones
// How many samples are run to measure the error of one candidate plan.
constexpr size_t kSamplesPerPlan = 2;
constexpr size_t kGatesTried = 8;
constexpr double kGateShare = 0.1;          // the share of the output error that makes a gate worth an extra Mul
constexpr double kHarmless = 0.01;          // an error 20 dB below the signal
constexpr double kWorthFloat = 2;           // float is chosen if 16 bits have over this many times its error
constexpr double kFinerIn16Bits = 1 << 14;  // the noise power of 8 bits over that of 16, with their margin
constexpr double kWorthWidening = 0.7;  // further layers are widened if that leaves this share of the error, or less

// The error's power relative to the signal's, averaged over the outputs.
double relative_error(const std::vector<Noise>& outputs) {
  double sum = 0;
  for (const Noise& noise : outputs) sum += std::pow(10, -noise.decibels() / 10);
  return sum / static_cast<double>(std::max<size_t>(outputs.size(), 1));
}

// Rounding noise as a share of a channel's variance, at most 1, averaged over the channels.
double estimated_damage(Value x, const Observations& seen, const ValueMap<RealRange>& ranges) {
  if (!ranges.contains(x) || seen.at(x).channels() == 0) return 0;
  const Statistics& s = seen.at(x);
  const double step = (ranges.at(x).high - ranges.at(x).low) / 255.0;
  double sum = 0;
  for (size_t c = 0; c < s.channels(); ++c) {
    const double variance = s.power(c) - s.mean(c) * s.mean(c);
    if (variance > 0) sum += std::min(step * step / 12 / variance, 1.0);
  }
  return sum / static_cast<double>(s.channels());
}

std::string trap_in(const JoinedOutput& output) {
  return fmt::format("One scale for the output \"{}\" would leave a part of it {}", output.name,
                     counted(output.fewest_levels, "level"));
}

Quantizer::Lifted all_at(const std::vector<const Node*>& layers, Width width) {
  Quantizer::Lifted lifted;
  for (const Node* layer : layers) lifted[layer] = width;
  return lifted;
}

}  // namespace

struct Quantizer::State {
  State(Graph given, Scheme chosen, CalibrationData data)
      : graph(std::move(given)), scheme(std::move(chosen)), calibrator(graph, scheme, std::move(data)) {}

  Plan plan(Lifted lifted = {}) const {
    lifted.insert(exempt.begin(), exempt.end());
    Plan whole = make_plan(graph, seen, scheme, lifted);
    whole.unrounded = separation.unrounded;
    for (const Value x : whole.unrounded) whole.rounded.erase(x);
    return whole;
  }

  double error_of(const Plan& part) const {
    return relative_error(
        calibrator.compare(emit_quantized(graph, part, ranges, seen, compensated, scheme), kSamplesPerPlan));
  }

  void observe(size_t most, std::string_view stage, LayerMoments* moments = nullptr) {
    if (moments) *moments = CompensatedWeights::moments_for(graph);
    seen = calibrator.observe(graph, most, stage, moments);
    for (const GrownGate& gate : grown_gates) gate.drop_closed_values(seen);
    ranges = choose_ranges(graph, seen, plan());
  }

  // The indices of the gates that cause a large share of the output error when they alone are quantized.
  Ints costly_gates(const std::vector<GatedLayer>& gates) const {
    const Plan whole = plan();
    Ints chosen;
    const double total = gates.empty() ? 0 : error_of(whole);
    for (size_t i = 0; i < std::min(gates.size(), kGatesTried); ++i) {
      const Node& activation = *gates[i].activation;
      if (whole.widths.contains(&activation) && error_of(plan_for_one(whole, activation, seen)) > kGateShare * total) {
        chosen.push_back(static_cast<int64_t>(i));
      }
    }
    return chosen;
  }

  void refine_and_observe() {
    observe(kChannelSamples, "channels");
    const std::vector<GatedLayer> gates = gated_layers(graph, seen, scheme);
    for (const int64_t index : calibrator.decide("gates", [&] { return costly_gates(gates); })) {
      if (index < 0 || index >= std::ssize(gates) || gates[index].activation->erased) continue;
      Node& activation = *gates[index].activation;
      notes.push_back(
          fmt::format("The channels of \"{}\" differ so much that its activation got a further Mul to equalize them.",
                      Problem::at(*activation.input(0).producer(), {}).layer.name));
      if (auto gate = equalize_gated(graph, activation, seen, scheme)) grown_gates.push_back(std::move(*gate));
    }
    // The ranges in a cache of version 2 or 3 are those of a graph without the steps that this turns on.
    const bool is_current = !calibrator.decide("streams", [] { return Ints{1}; }).empty();
    if (is_current) {
      allow_for_rare_values(graph, seen);
      if (const int streams = equalize_streams(graph, seen, scheme); streams > 0) {
        notes.push_back(fmt::format("The channels of {} were equalized.", counted(streams, "residual stream")));
      }
    }
    const Equalized done = equalize(graph, seen, scheme);
    if (done.across_layers + done.smoothed > 0) {
      notes.push_back(
          fmt::format("The channels of {} were equalized.", counted(done.across_layers + done.smoothed, "activation")));
    }
    graph.prune();

    const Observations few = std::move(seen);
    LayerMoments moments;
    observe(SIZE_MAX, "ranges", &moments);
    if (is_current && equalize_outgrown(graph, few, seen, scheme)) {
      graph.prune();
      observe(SIZE_MAX, "final ranges", &moments);
    }
    compensated = CompensatedWeights(graph, moments, scheme, calibrator);
  }

  // Chooses the width of the normalizations. Runtimes' integer MEAN and RSQRT kernels can be off by a step in ways that
  // the engine does not model, so 8 bits are kept only if the error is clearly small. Otherwise takes the narrowest
  // wider type whose error at the outputs is close to that of the widest.
  Width width_for(const std::vector<const Node*>& layers) const {
    const std::vector<Width> widths = scheme.wider_widths();
    if (calibrator.is_blind()) return scheme.float_allowed ? scheme.width : widths.front();  // as most models need
    if (error_of(plan()) < kHarmless) return scheme.width;
    const auto error_at = [&](Width width) { return error_of(plan(all_at(layers, width))); };
    const bool first_serves = widths.size() == 1 || error_at(widths.front()) <= kWorthFloat * error_at(widths.back());
    return first_serves ? widths.front() : widths.back();
  }

  // The places in the graph of the layers that need more than 8 bits, beyond the normalizations.
  Ints coarse_layers(Width width) const {
    const Plan whole = plan();
    const double before = error_of(whole);
    if (before < kHarmless) return {};
    std::vector<CoarseGroup> groups = coarse_groups(graph, whole, seen, scheme);
    for (CoarseGroup& group : groups) group.error = error_of(group.rounding);
    const std::vector<const Node*> layers = layers_to_widen(graph, std::move(groups), kHarmless / 2);
    if (layers.empty() || error_of(plan(all_at(layers, width))) > kWorthWidening * before) return {};
    const std::vector<Node*> nodes = graph.nodes();
    Ints places;
    for (const Node* layer : layers) places.push_back(std::ranges::find(nodes, layer) - nodes.begin());
    return places;
  }

  // Float where there is any, since CPUs multiply floats far faster than 16-bit integers.
  void widen_coarse_values() {
    const Width width = scheme.wider_widths().back();
    const std::vector<Node*> nodes = graph.nodes();
    std::vector<const Node*> layers;
    for (const int64_t place : calibrator.decide("widened", [&] { return coarse_layers(width); })) {
      if (place >= 0 && place < std::ssize(nodes)) layers.push_back(nodes[place]);
    }
    if (layers.empty()) return;
    exempt.merge(all_at(layers, width));
    ranges = choose_ranges(graph, seen, plan());
    const auto multiplies = [](const Node* node) { return is_product(*node); };
    notes.push_back(fmt::format(
        "Further layers that need it run in {}: {} in all, with {} of the {} convolutions and matrix products.", width,
        layers.size(), std::ranges::count_if(layers, multiplies), std::ranges::count_if(nodes, multiplies)));
  }

  void widen_normalizations() {
    if (scheme.width != Width::int8 || scheme.wider_widths().empty()) return;
    std::vector<const Node*> layers = normalization_arithmetic(graph);
    if (scheme.lacks_int16) std::erase_if(layers, [&](const Node* layer) { return scheme.lacks_int16(*layer); });
    if (layers.empty()) return;
    const Ints chosen =
        calibrator.decide("normalizations", [&] { return Ints{static_cast<int64_t>(width_for(layers))}; });
    for (const Width width : scheme.wider_widths()) {
      if (chosen != Ints{static_cast<int64_t>(width)}) continue;
      exempt.merge(all_at(layers, width));
      ranges = choose_ranges(graph, seen, plan());
      if (calibrator.is_blind()) return;
      notes.push_back(
          fmt::format("The normalizations, and the sums between them, run in {}, since 8 bits lost too much.", width));
      widen_coarse_values();
    }
  }

  void separate() {
    separation = separate_ranges(graph, seen, scheme);
    for (const Node* layer : separation.float_layers) exempt[layer] = Width::float32;
    ranges = choose_ranges(graph, seen, plan());
    if (separation.rearranged > 0) {
      notes.push_back(
          fmt::format("Values of very different ranges meet before {}, so each part got a scale of its own.",
                      counted(separation.rearranged, "layer")));
    }
    for (const JoinedOutput& output : separation.split) {
      notes.push_back(fmt::format("{}, so it was split along axis {} into {} outputs.", trap_in(output), output.axis,
                                  output.runs.size()));
    }
    for (const JoinedOutput& output : separation.joins.outputs) {
      notes.push_back(
          trap_in(output) + ", so it is joined in float. " +
          (output.runs.empty() ? "It cannot be split." : "--split-outputs would keep each part in integers."));
    }
    if (!separation.joins.readers.empty()) {
      notes.push_back(
          fmt::format("\"{}\" reads values of very different ranges, so the layers that join them are float.",
                      separation.joins.readers.back().name));
    }
  }

  Graph graph;
  Scheme scheme;
  Calibrator calibrator;
  Observations seen;
  ValueMap<RealRange> ranges;
  CompensatedWeights compensated;
  std::vector<GrownGate> grown_gates;
  Separation separation;
  Lifted exempt;
  Strings notes;
  Strings warnings;
};

std::string to_string(Width width) {
  return width == Width::int8 ? "int8" : width == Width::int16 ? "int16" : "float32";
}

std::vector<Width> Scheme::wider_widths() const {
  std::vector<Width> widths;
  // Only TFLite's runtimes have kernels for 16 bits; elsewhere they would cost as much as float.
  if (width == Width::int8 && coverage == Coverage::all && int16_allowed) widths.push_back(Width::int16);
  if (float_allowed) widths.push_back(Width::float32);
  return widths;
}

Quantizer::Quantizer(Graph graph, Scheme scheme, CalibrationData data)
    : state_(std::make_unique<State>(std::move(graph), std::move(scheme), std::move(data))) {
  State& s = *state_;
  if (!s.scheme.float_allowed) soften_constant_masks(s.graph);
  if (s.scheme.refine && !s.calibrator.is_blind()) {
    s.refine_and_observe();
  } else {
    s.observe(SIZE_MAX, "ranges");
  }
  if (s.calibrator.is_blind()) guess_last_ranges(s.graph, s.seen);
  s.separate();
  if (s.scheme.refine && s.scheme.coverage == Coverage::all) s.widen_normalizations();
  s.calibrator.check_data(s.graph, s.seen, s.warnings);
  s.calibrator.save();
}

Quantizer::~Quantizer() = default;

Graph Quantizer::quantized(const Lifted& lifted) const {
  const State& s = *state_;
  const Plan plan = s.plan(lifted);
  return emit_quantized(s.graph, plan, lifted.empty() ? s.ranges : choose_ranges(s.graph, s.seen, plan), s.seen,
                        s.compensated, s.scheme);
}

Quantizer::Lifted Quantizer::all_in_float() const {
  const std::vector<Node*> nodes = state_->graph.nodes();
  return all_at({nodes.begin(), nodes.end()}, Width::float32);
}

Width Quantizer::narrowest_width(const Lifted& lifted) const {
  Width narrowest = Width::float32;
  const Plan plan = state_->plan(lifted);
  for (const auto& [layer, width] : plan.widths) narrowest = std::min(narrowest, width);
  return narrowest;
}

const FloatJoins& Quantizer::float_joins() const { return state_->separation.joins; }

const std::vector<JoinedOutput>& Quantizer::outputs_to_split() const { return state_->separation.split; }

void Quantizer::split_outputs(Graph& quantized) const {
  for (const JoinedOutput& output : outputs_to_split()) split_output(quantized, output);
  quantized.prune();
}

std::vector<double> Quantizer::signal_to_noise(const Graph& quantized) const {
  std::vector<double> ratios;
  if (!state_->calibrator.has_samples()) return ratios;
  for (const Noise& noise : state_->calibrator.compare(quantized, SIZE_MAX)) ratios.push_back(noise.decibels());
  return ratios;
}

std::vector<LayerNoise> Quantizer::costliest_layers(size_t measured, bool with_rest) const {
  const State& s = *state_;
  if (!s.calibrator.has_samples()) return {};
  const Plan whole = s.plan();
  std::vector<LayerNoise> costs;
  for (const Node* node : s.graph.nodes()) {
    const Node* before = node->as<Clip>() ? node->input(0).producer() : nullptr;
    if (!whole.widths.contains(node) || passes_values(*node) || (before && fused_clip(*before) == node)) continue;
    const Value result = (fused_clip(*node) ? fused_clip(*node) : node)->output();
    double damage = whole.rounded.contains(result) ? estimated_damage(result, s.seen, s.ranges) : 0;
    for (const Value input : node->inputs) damage += estimated_damage(input, s.seen, s.ranges);
    if (whole.width(node) == Width::int16) damage /= kFinerIn16Bits;
    costs.push_back({node, Noise{1, damage}.decibels()});
  }
  const auto by_cost = [](const LayerNoise& a, const LayerNoise& b) { return a.signal_to_noise < b.signal_to_noise; };
  std::stable_sort(costs.begin(), costs.end(), by_cost);
  const auto end = costs.begin() + static_cast<ptrdiff_t>(std::min(measured, costs.size()));
  for (auto cost = costs.begin(); cost != end; ++cost) {
    cost->signal_to_noise = Noise{1, s.error_of(plan_for_one(whole, *cost->node, s.seen))}.decibels();
  }
  std::stable_sort(costs.begin(), end, by_cost);
  if (!with_rest) costs.erase(end, costs.end());
  return costs;
}

const Strings& Quantizer::notes() const { return state_->notes; }

const Strings& Quantizer::warnings() const { return state_->warnings; }

}  // namespace opfit

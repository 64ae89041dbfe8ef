#include <algorithm>
#include <cmath>

#include "verify/comparer.h"
#include "verify/layer_name.h"
#include "verify/layers/descent.h"
#include "verify/layers/first_bad.h"

namespace opfit {
namespace {

constexpr const char* kCauses[] = {"alone", "fused", "fails"};

std::vector<LayerName> names_of(const Layers& layers) {
  std::vector<LayerName> names;
  for (const Node* layer : layers) names.push_back(name_of(*layer));
  return names;
}

BadLayer describe(const Fault& fault, const GraphIndex& model) {
  return {.layer = name_of(*fault.layer),
          .tensor = model.name(fault.layer == fault.tensor.producer() ? fault.tensor : fault.layer->output()),
          .cause = kCauses[static_cast<int>(fault.cause)],
          .layers = names_of(fault.layers),
          .reference_layers = names_of(fault.reference_layers),
          .error = fault.gap.error,
          .detail = fault.gap.detail};
}

std::string why_no_layer_is_named(const LayerSearch& search, const GraphIndex& model) {
  if (!search.differs_in_one_call()) return "No layer is named: a single call from the initial state shows no fault.";
  const auto alone =
      std::ranges::count_if(search.measured(), [](const auto& each) { return each.second.alone.has_value(); });
  if (alone < std::ssize(search.paired())) {
    return fmt::format("No layer is named: only {} of {} tensors could be checked alone, and those are right.", alone,
                       model.tensors().size());
  }
  return "Each layer is right on the reference's inputs, so the difference is rounding that has added up.";
}

void search_layers(LayerSearch& search, const GraphIndex& model, bool every_layer, Comparison& comparison) {
  const bool runs = comparison.failure.empty();
  if (!comparison.match && !comparison.first_bad) {
    const std::optional<Fault> fault = runs ? search.first_wrong() : search.first_failing();
    if (fault) comparison.first_bad = describe(*fault, model);
    if (!fault && runs) comparison.notes.push_back(why_no_layer_is_named(search, model));
  }
  if (every_layer && runs) search.measure_every_layer();
  for (const Value x : search.paired()) {
    const auto found = search.measured().find(x);
    if (found == search.measured().end() || (!found->second.error && !found->second.alone)) continue;
    comparison.layers.push_back({name_of(*x.producer()), model.name(x), found->second.error, found->second.alone});
  }
}

// Several layers may stand for one of the reference's. If the runtime is at fault, the engine can tell them apart.
void narrow_down(BadLayer& bad, const ModelOnRuntime& engine, const ModelOnRuntime& tested,
                 const LayerLimits& limits) try {
  const std::optional<Fault> fault =
      LayerSearch(engine, tested, find_counterparts(engine, tested, {}, {}, limits.wrong), limits).first_wrong();
  if (!fault || std::ranges::count(bad.layers, name_of(*fault->layer).index, &LayerName::index) == 0) return;
  std::vector<LayerName> reference_layers = std::move(bad.reference_layers);
  bad = describe(*fault, tested.model);
  bad.reference_layers = std::move(reference_layers);
} catch (const Refusal&) {  // the engine lacks an op
}

bool shows_non_finite(const Comparison& comparison, const ReferenceCall& call) {
  return std::ranges::any_of(call.expected, has_nan) || std::ranges::any_of(call.expected, has_infinity) ||
         std::ranges::any_of(comparison.outputs, [](const auto& each) { return !std::isfinite(each.error); });
}

}  // namespace

void Comparer::diagnose(Comparison& comparison, const Provenance& provenance) {
  const ReferenceCall& call = worst_call();
  const bool traces = comparison.failure.empty() && shows_non_finite(comparison, call);
  const bool searches = (!comparison.match && !comparison.first_bad) || options_.every_layer;
  if (tested_hangs_ || (!traces && !searches)) return;
  if (tested_.read_only || (reference_.read_only && reference_runtime_)) {
    if (searches) {
      comparison.notes.push_back(
          fmt::format("No layer is named, since opfit cannot write a part of a {} file.{}",
                      (tested_.read_only ? tested_ : reference_).format(),
                      comparison.import_checked && !comparison.match && !tested_.read_only
                          ? " If the outputs match with --against builtin, the fault is in importing."
                          : ""));
    }
    return;
  }
  try {
    // A reference that is no file is the engine's run of the converted graph, for which the converted file stands.
    const bool is_one_file = &reference_ == &tested_ || !reference_runtime_;
    const GraphIndex model(noise_.copy_of(tested_.path), call.inputs);
    std::optional<GraphIndex> other;
    if (!is_one_file) other.emplace(noise_.copy_of(reference_.path), call.reference_inputs);
    const ModelOnRuntime tested = on_tested_runtime(model);
    const ModelOnRuntime reference = on_reference_runtime(other ? *other : model);

    if (searches) {
      const LayerLimits limits =
          LayerLimits::between(other ? reference_ : tested_, tested_, tolerance.limit, is_simulated_);
      comparison.layer_limit = limits.wrong;
      // A model that does not run has no values to be paired by, but the engine may give those of its own file.
      const ModelOnRuntime engine{model, process_, {}};
      const ModelOnRuntime& source = comparison.failure.empty() || !other ? reference : engine;
      const Provenance& origins = model.path() == tested_.path ? provenance : Provenance();  // a copy has other layers
      LayerSearch search(source, tested, find_counterparts(source, tested, *io_map_, origins, limits.wrong), limits);
      search_layers(search, model, options_.every_layer, comparison);
      std::optional<BadLayer>& bad = comparison.first_bad;
      if (bad && bad->cause == "alone" && bad->layers.size() > 1 && other && !tested_runtime_.is_builtin()) {
        narrow_down(*bad, engine, tested, limits);
      }
    }
    for (const NonFinite& origin : traces ? trace_non_finite(tested) : std::vector<NonFinite>()) {
      comparison.non_finite.push_back(
          {origin.is_nan ? "NaN" : "Inf", name_of(*origin.tensor.producer()), model.name(origin.tensor)});
    }
  } catch (const std::runtime_error& cause) {  // the verdict on the outputs stands
    comparison.warnings.push_back(fmt::format("the search of the layers stopped, because {}", cause.what()));
  }
}

}  // namespace opfit

#include "advice/search.h"

#include <algorithm>

#include "formats/common/quantized_layer.h"
#include "formats/formats.h"
#include "passes/caches.h"
#include "target/tail.h"
#include "verify/seeding/sizes.h"

namespace opfit {
namespace {

constexpr int kMostCuts = 3;

// An option that the user did not give, and that may help.
struct ExtraOption {
  std::function<void(CompileOptions&)> add_to;
  std::function<bool(const Compiled&)> had_effect;  // unset where only a run without it can tell
  bool MissedOptions::* is_missed = nullptr;        // unset where only a run with it can tell
};

using ExtraOptions = std::vector<ExtraOption>;

std::function<bool(const Compiled&)> changed_a_port(bool (*is_changed)(const PortChange&)) {
  return [is_changed](const Compiled& compiled) {
    return std::ranges::any_of(compiled.io_map.inputs, is_changed) ||
           std::ranges::any_of(compiled.io_map.outputs, is_changed);
  };
}

bool is_approximate(const Compiled& compiled) {
  return std::ranges::any_of(compiled.legalized.rewrites, [](const AppliedRewrite& each) {
    return each.rewrite->fidelity == Fidelity::approximate;
  });
}

bool reads_half_precision(const Node* node) {
  return std::ranges::any_of(node->inputs, [](Value x) { return x && x.is_float() && byte_size(x.dtype()) == 2; });
}

bool has_float_layers(const Graph& graph) {
  const auto is_computed_float = [](Value x) { return x && !x.is_constant() && x.is_float(); };
  return std::ranges::any_of(graph.nodes(), [&](const Node* node) {
    return std::ranges::any_of(node->inputs, is_computed_float) &&
           std::ranges::any_of(node->outputs, is_computed_float);
  });
}

// For each dynamic input, sizes that the model can take.
std::vector<FixedShape> example_shapes(const std::vector<Port>& ports, const Model& imported) {
  const std::optional<Bindings> usual = usual_sizes(imported.graph);
  std::vector<FixedShape> shapes;
  for (size_t i = 0; i < ports.size() && usual; ++i) {
    const Type& type = imported.graph.inputs().at(i).value.type();
    const Type fixed = substituted(type, *usual);
    if (type.is_static() || !fixed.is_static()) continue;
    FixedShape& shape = shapes.emplace_back(FixedShape{ports[i].name});
    for (const Dim size : fixed.shape) shape.sizes.push_back(size.value());
  }
  return shapes;
}

// A decoder whose sizes were merely fixed could not be fed its own caches, so it gets a fixed cache instead.
std::optional<ExtraOption> option_that_fixes_sizes(const Model& as_read) {
  constexpr int64_t kExampleSlots = 256;
  const std::vector<Port>& ports = as_read.graph.inputs();
  if (std::ranges::all_of(ports, [](const Port& port) { return is_known(port.value.shape()); })) return std::nullopt;
  Model imported = copy_to_compile(as_read);
  importer_of(imported.origin).import_ops(imported, {});
  if (std::ranges::any_of(find_caches(imported.graph), &Cache::grows))
    return ExtraOption{[](CompileOptions& options) { options.edits.kv_cache = {CacheForm::fixed, kExampleSlots}; }};
  const std::vector<FixedShape> shapes = example_shapes(ports, imported);
  if (shapes.empty()) return std::nullopt;
  return ExtraOption{[shapes](CompileOptions& options) { options.edits.shapes = shapes; }};
}

// In the order in which they are dropped again: those that change the numbers before those that change the ports.
ExtraOptions options_to_try(const Question& question, const CompileOptions& asked) {
  const Edits& edits = asked.edits;
  const QuantizationNeeds& needs = question.target.quantization;
  const std::vector<Node*> nodes = question.source.graph.nodes();
  const bool is_quantized = std::ranges::any_of(nodes, [](const Node* node) { return is_quantized_layer(*node); });
  const bool keeps_precision = asked.quantize == QuantizeMode::keep;

  ExtraOptions extras;
  if (!asked.approximate)
    extras.push_back(
        {[](CompileOptions& options) { options.approximate = true; }, is_approximate, &MissedOptions::approximate});
  if (keeps_precision && !needs.required && (is_quantized || std::ranges::any_of(nodes, reads_half_precision)))
    extras.push_back({[](CompileOptions& options) { options.quantize = QuantizeMode::none; }});
  if (edits.are_ports_settled) return extras;
  if (asked.calibration.guess_ranges && !asked.has_tail) {
    extras.push_back({[](CompileOptions& options) { options.calibration.split_outputs = true; },
                      changed_a_port([](const PortChange& port) { return !port.pieces.empty(); }),
                      &MissedOptions::split_outputs});
  }
  const bool has_float_ports = keeps_precision ? is_quantized : asked.quantize == QuantizeMode::int8 && !needs.required;
  if (edits.io_dtype == DType::unknown && has_float_ports && (needs.required || asked.memory_limit)) {
    const DType dtype = needs.boundary == DType::unknown ? DType::int8 : needs.boundary;
    extras.push_back({[dtype](CompileOptions& options) { options.edits.io_dtype = dtype; },
                      changed_a_port([](const PortChange& port) { return port.before != port.after; })});
  }
  if (!edits.channels_last && edits.layouts.empty() && format_of(question.target.format).channels_last) {
    extras.push_back({[](CompileOptions& options) { options.edits.channels_last = true; },
                      changed_a_port([](const PortChange& port) { return port.perm.has_value(); }),
                      &MissedOptions::channels_last});
  }
  if (!edits.fixes_sizes() && edits.start_at.empty() && edits.frozen.empty() &&
      edits.kv_cache.form == CacheForm::keep) {
    if (const std::optional<ExtraOption> fixing = option_that_fixes_sizes(question.source)) extras.push_back(*fixing);
  }
  return extras;
}

CompileOptions with(CompileOptions options, const ExtraOptions& extras) {
  for (const ExtraOption& extra : extras) extra.add_to(options);
  return options;
}

// Nothing where an option that the search chose does not suit the model.
std::optional<DryRun> try_run(const Question& question, const CompileOptions& options) try {
  return dry_run(question, options);
} catch (const BadInput&) {
  return std::nullopt;
}

// Adds all the extra options, and then drops each one that the result does not need.
DryRun improved(const Question& question, DryRun plain, ExtraOptions extras) {
  const auto may_help = [&](const ExtraOption& extra) { return !extra.is_missed || plain.missed.*extra.is_missed; };
  if (plain.partition.fits() || std::ranges::none_of(extras, may_help)) return plain;
  std::optional<DryRun> best = try_run(question, with(plain.options, extras));
  for (size_t i = 0; i < extras.size();) {
    ExtraOptions fewer = extras;
    fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
    const bool is_idle = best && best->compiled && extras[i].had_effect && !extras[i].had_effect(*best->compiled);
    if (!is_idle) {
      if (fewer.empty()) break;  // `plain` is the run without the last one
      std::optional<DryRun> without = try_run(question, with(plain.options, fewer));
      if (best && (!without || best->partition.is_better_than(without->partition))) {
        ++i;
        continue;
      }
      best = std::move(without);
    }
    extras = std::move(fewer);
  }
  if (!best || !best->partition.is_better_than(plain.partition)) return plain;
  best->suggested = with(plain.options, extras);
  return std::move(*best);
}

DryRun best_with(const Question& question, const CompileOptions& options) {
  ExtraOptions extras = options_to_try(question, options);
  return improved(question, dry_run(question, options), std::move(extras));
}

DryRun best_for_whole_model(const Question& question, const CompileOptions& asked) {
  const CompileOptions calibrated = with_guessed_ranges(asked);
  if (is_calibrated(asked.quantize)) return best_with(question, calibrated);
  if (asked.quantize != QuantizeMode::keep) return best_with(question, asked);
  if (!question.target.quantization.required) {
    DryRun best = best_with(question, asked);
    if (best.partition.excess_bytes == 0 || !is_float_model(question.source)) return best;
    DryRun smaller = best_with(question, calibrated);
    return std::move(smaller.partition.is_better_than(best.partition) ? smaller : best);
  }
  if (is_float_model(question.source)) return best_with(question, calibrated);

  // A model that is quantized only in part is calibrated anew only if that puts more of it on the target.
  DryRun best = best_with(question, asked);
  if (best.partition.fits() || !best.compiled || !has_float_layers(best.compiled->model.graph)) return best;
  DryRun anew = best_with(question, calibrated);
  return std::move(anew.partition.is_better_than(best.partition) ? anew : best);
}

// Cuts before the illegal layers, and again before any that are illegal in what remains.
void find_cut(const Question& question, const CompileOptions& asked, Advice& advice) {
  CompileOptions options = advice.whole.options.calibration.guess_ranges ? with_guessed_ranges(asked) : asked;
  options.has_tail = true;
  const ExtraOptions extras = options_to_try(question, options);

  std::set<int> layers;
  for (const Cause& cause : advice.whole.partition.causes) layers.insert(cause.problem.layer.index);
  for (int round = 0; round < kMostCuts; ++round) {
    const TailCut cut = cut_before(question.source.graph, layers);
    if (cut.tensors.empty() || cut.layers.empty() || cut.tensors == options.edits.stop_at) return;
    options.edits.stop_at = cut.tensors;
    std::optional<DryRun> plain = try_run(question, options);
    if (!plain) return;
    DryRun run = improved(question, std::move(*plain), extras);
    if (run.partition.fits()) {
      advice.cut = std::move(run);
      advice.tail = cut.layers;
      return;
    }
    for (const Cause& cause : run.partition.causes) layers.insert(cause.problem.layer.index);
  }
}

}  // namespace

CompileOptions with_guessed_ranges(CompileOptions options) {
  options.calibration.guess_ranges = true;
  if (options.quantize == QuantizeMode::keep) options.quantize = QuantizeMode::int8;
  return options;
}

Advice advise(const Question& question, const CompileOptions& asked) {
  Advice advice{.whole = best_for_whole_model(question, asked)};
  const bool may_cut = asked.edits.stop_at.empty() && !asked.edits.are_ports_settled;
  if (!advice.whole.partition.fits() && may_cut) find_cut(question, asked, advice);
  return advice;
}

}  // namespace opfit

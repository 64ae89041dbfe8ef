#include <algorithm>

#include "api/dry_run.h"
#include "formats/common/quantized_layer.h"
#include "formats/formats.h"
#include "support/words.h"
#include "target/tail.h"
#include "verify/sizes.h"

// The search for the options that make a model fit.
namespace opfit {
namespace {

constexpr int kMostCuts = 3;

// An option that may help.
struct ExtraOption {
  std::function<void(ConvertOptions&)> pull;
  std::function<bool(const Conversion&)> had_effect;  // unset where only a run without it can tell
};

using ExtraOptions = std::vector<ExtraOption>;
using Run = std::unique_ptr<DryRun>;

bool any_port(const Conversion& conversion, const std::function<bool(const PortChange&)>& test) {
  const IoMap& io_map = conversion.io_map;
  return std::any_of(io_map.inputs.begin(), io_map.inputs.end(), test) ||
         std::any_of(io_map.outputs.begin(), io_map.outputs.end(), test);
}

// "NAME=1,3,64,64" for each dynamic input, with sizes that the model can take.
Strings example_shapes(const Model& as_read) {
  const std::vector<Port>& ports = as_read.graph.inputs();
  if (std::all_of(ports.begin(), ports.end(), [](const Port& port) { return is_known(port.value.shape()); })) return {};
  Model imported = as_read.clone();
  importer_of(imported.origin).import_ops(imported, {});
  const std::optional<Bindings> usual = usual_sizes(imported.graph);
  Strings shapes;
  for (size_t i = 0; i < ports.size() && usual; ++i) {
    const Type& type = imported.graph.inputs().at(i).value.type();
    const Type fixed = substituted(type, *usual);
    if (type.is_static() || !fixed.is_static()) continue;
    Strings sizes;
    for (const Dim size : fixed.shape) sizes.push_back(to_string(size));
    shapes.push_back(ports[i].name + "=" + join(sizes, ","));
  }
  return shapes;
}

// In the order in which they are given up: what changes the numbers goes before what changes the interface.
ExtraOptions options_to_try(const ConvertOptions& asked, const Profile& target, const Model& as_read) {
  const EditOptions& edit = asked.edit;
  const QuantizationNeeds& needs = target.quantization;
  const std::vector<Node*> nodes = as_read.graph.nodes();
  const bool is_quantized = std::any_of(nodes.begin(), nodes.end(), [](Node* n) { return is_quantized_layer(*n); });
  const bool is_free = asked.quantize.empty() && !asked.calibration.blind;

  ExtraOptions extras;
  if (!asked.approximate) {
    extras.push_back({[](ConvertOptions& options) { options.approximate = true; },
                      [](const Conversion& conversion) {
                        return std::ranges::any_of(conversion.legalized.rewrites, [](const AppliedRewrite& each) {
                          return each.rewrite->fidelity == Fidelity::approximate;
                        });
                      }});
  }
  const bool has_halves = std::ranges::any_of(nodes, [](const Node* node) {
    return std::ranges::any_of(node->inputs, [](Value x) { return x && x.is_float() && byte_size(x.dtype()) == 2; });
  });
  if (is_free && !needs.required && (is_quantized || has_halves))
    extras.push_back({[](ConvertOptions& options) { options.quantize = "none"; }});
  if (asked.calibration.blind && asked.tail.empty()) {
    extras.push_back({[](ConvertOptions& options) { options.calibration.split_outputs = true; },
                      [](const Conversion& conversion) {
                        return any_port(conversion, [](const PortChange& port) { return !port.pieces.empty(); });
                      }});
  }
  if (edit.io_type.empty() && is_free && is_quantized && needs.required) {
    const std::string dtype = to_string(needs.boundary == DType::unknown ? DType::int8 : needs.boundary);
    extras.push_back({[dtype](ConvertOptions& options) { options.edit.io_type = dtype; },
                      [](const Conversion& conversion) {
                        return any_port(conversion, [](const PortChange& port) { return port.before != port.after; });
                      }});
  }
  if (!edit.channels_last && edit.layouts.empty() && format_of(target.format).channels_last) {
    extras.push_back({[](ConvertOptions& options) { options.edit.channels_last = true; },
                      [](const Conversion& conversion) {
                        return any_port(conversion, [](const PortChange& port) { return port.perm.has_value(); });
                      }});
  }
  if (edit.shapes.empty() && edit.batch == 0 && edit.start_at.empty() && edit.frozen.empty()) {
    const Strings shapes = example_shapes(as_read);
    if (!shapes.empty()) extras.push_back({[shapes](ConvertOptions& options) { options.edit.shapes = shapes; }});
  }
  return extras;
}

ConvertOptions with(ConvertOptions options, const ExtraOptions& extras) {
  for (const ExtraOption& extra : extras) extra.pull(options);
  return options;
}

// Null where an option of opfit's own choosing does not suit the model.
Run try_run(const ConvertOptions& options, const Profile& target) try {
  return std::make_unique<DryRun>(options, target);
} catch (const BadInput&) {
  return nullptr;
}

// Pulls every lever, and then lets go of each that the result does not need.
Run improved(Run plain, ExtraOptions extras, const Profile& target) {
  if (plain->partition.fits() || extras.empty()) return plain;
  const ConvertOptions& asked = plain->options;
  Run best = try_run(with(asked, extras), target);
  for (size_t i = 0; i < extras.size();) {
    ExtraOptions fewer = extras;
    fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
    const bool is_idle = best && best->conversion && extras[i].had_effect && !extras[i].had_effect(*best->conversion);
    if (!is_idle && !fewer.empty()) {
      Run without = try_run(with(asked, fewer), target);
      const bool is_needed = best && (!without || best->partition.is_better_than(without->partition));
      if (is_needed) {
        ++i;
        continue;
      }
      best = std::move(without);
    } else if (!is_idle) {
      break;  // the last one: `plain` is the run without it
    }
    extras = std::move(fewer);
  }
  if (!best || !best->partition.is_better_than(plain->partition)) return plain;
  best->suggested = with(asked, extras);
  return best;
}

Run best_run(const ConvertOptions& asked, const Profile& target, const ExtraOptions& extras) {
  return improved(std::make_unique<DryRun>(asked, target), extras, target);
}

// A model that is quantized only in part is calibrated anew only if that puts more of it on the target.
Run best_whole(const ConvertOptions& asked, const Profile& target, const Model& as_read) {
  ConvertOptions calibrated = asked;
  calibrated.calibration.blind = true;
  const auto best_with = [&](const ConvertOptions& options) {
    return best_run(options, target, options_to_try(options, target, as_read));
  };
  if (lowercase(asked.quantize).starts_with("int")) return best_with(calibrated);
  if (!asked.quantize.empty() || !target.quantization.required) return best_with(asked);
  if (is_float_model(as_read)) return best_with(calibrated);

  Run best = best_with(asked);
  if (best->partition.fits() || !best->conversion || !has_float_layers(best->conversion->model.graph)) return best;
  Run anew = best_with(calibrated);
  return std::move(anew->partition.is_better_than(best->partition) ? anew : best);
}

void find_cut(const Profile& target, const Model& as_read, const ConvertOptions& asked, Advice& advice) {
  ConvertOptions options = asked;
  options.calibration.blind = advice.whole->options.calibration.blind;
  const Path output = options.output;
  options.tail = output.stem().string() + "_tail" + std::string(format_of(as_read.origin).extension);
  const ExtraOptions extras = options_to_try(options, target, as_read);

  std::set<int> layers;
  for (const Cause& cause : advice.whole->partition.causes) layers.insert(cause.problem.layer.index);
  for (int round = 0; round < kMostCuts; ++round) {
    const TailCut cut = cut_before(as_read.graph, layers);
    if (cut.tensors.empty() || cut.layers.empty() || cut.tensors == options.edit.stop_at) return;
    options.edit.stop_at = cut.tensors;
    Run plain = try_run(options, target);
    if (!plain) return;
    Run run = improved(std::move(plain), extras, target);
    if (run->partition.fits()) {
      advice.cut = std::move(run);
      advice.tail = cut.layers;
      return;
    }
    for (const Cause& cause : run->partition.causes) layers.insert(cause.problem.layer.index);
  }
}

}  // namespace

Advice advise(const ConvertOptions& asked, const Profile& target, const Model& as_read) {
  Advice advice{.whole = best_whole(asked, target, as_read)};
  if (!advice.whole->partition.fits() && asked.edit.stop_at.empty()) find_cut(target, as_read, asked, advice);
  return advice;
}

}  // namespace opfit

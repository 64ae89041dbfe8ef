#include "api/avoid.h"

#include <algorithm>

#include "api/dry_run.h"
#include "api/layer_patterns.h"
#include "formats/formats.h"
#include "support/words.h"

namespace opfit {
namespace {

Strings avoided_names(const ConvertOptions& options) {
  Strings names;
  for (const std::string& list : options.avoid) {
    for (const std::string& name : split_list(list)) names.push_back(name);
  }
  return names;
}

std::string op_as_spelled(const std::string& name, Dialect format) {
  for (const std::string& op : importer_of(format).imported_ops()) {
    if (lowercase(op) == lowercase(name)) return op;
  }
  return {};
}

// Unlike its other settings, these outlast a change of layout.
std::string kind_of_op(const Node& node) {
  return node.as<Unary>() || node.as<Binary>() ? to_string(node.op) : std::string(node.op_name());
}

}  // namespace

void add_avoided(const ConvertOptions& options, Profile& target) {
  const Limit never{.bounds = {{Test::never}}, .evidence = {.source = "--avoid", .note = std::string(kAvoided)}};
  for (const std::string& name : avoided_names(options)) {
    if (const std::string op = op_as_spelled(name, target.format); !op.empty()) target.ops[op] = {never};
    target.every_op.push_back(never);
    target.every_op.back().when = {{.key = "layer_name", .bounds = {{Test::one_of, {name}}}}};
  }
}

void mark_avoided_layers(Conversion& conversion) {
  std::set<std::pair<const Source*, std::string>> marked;
  const LayerPatterns patterns(conversion.model.graph);
  for (const std::string& name : avoided_names(conversion.options)) {
    // The target's profile speaks of the ops of its own format.
    if (!op_as_spelled(name, conversion.target.format).empty()) continue;
    bool is_known = !op_as_spelled(name, conversion.model.origin).empty();
    for_each_node(conversion.model.graph, [&](const Node& node) {
      for (const auto& layer : node.sources) {
        const bool is_named = layer->name == name || lowercase(layer->op) == lowercase(name);
        if (!is_named && !patterns.is_in_module(name, *layer)) continue;
        is_known = true;
        marked.emplace(layer.get(), kind_of_op(node));
      }
    });
    if (!is_known) bad_input("--avoid \"{}\" names neither an op nor a layer, nor a module", name);
  }
  if (marked.empty()) return;
  conversion.legalizing.avoid = [marked](const Node& node) {
    return std::ranges::any_of(node.sources,
                               [&](const auto& layer) { return marked.contains({layer.get(), kind_of_op(node)}); });
  };
}

// The op comes first, since a kernel that is wrong in one layer is likely to be wrong in the next.
void suggest_avoiding(BadLayer& bad, const ConvertOptions& options) {
  Strings names = {bad.layer.op, bad.layer.node};
  if (bad.cause == "fused") names.insert(names.end(), {bad.layers.front().op, bad.layers.front().node});
  for (const std::string& name : names) {
    ConvertOptions avoiding = options;
    avoiding.avoid.push_back(name);
    try {
      const DryRun run(avoiding, target_of(avoiding));
      if (!run.conversion || !run.partition.fits()) continue;
    } catch (const BadInput&) {  // a name that only the converted file has
      continue;
    }
    bad.avoid = command_for(avoiding);
    return;
  }
}

}  // namespace opfit

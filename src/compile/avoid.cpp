#include "compile/avoid.h"

#include <algorithm>
#include <set>

#include "compile/layer_patterns.h"
#include "formats/formats.h"
#include "legalize/legalize.h"
#include "support/words.h"

namespace opfit {
namespace {

// The format's op of this name in any letter case; empty if it has none.
std::string op_named(const std::string& name, Dialect format) {
  const Importer* importer = format_of(format).importer;
  for (const std::string& listed : importer ? importer->imported_ops() : Strings{}) {
    const std::string op = listed.substr(listed.find(':') + 1);  // without its domain, as in profiles
    if (lowercase(op) == lowercase(name)) return op;
  }
  return {};
}

// Identifies what a node computes, without the settings that a change of layout would alter.
std::string operation_of(const Node& node) {
  return node.as<Unary>() || node.as<Binary>() ? to_string(node.op) : std::string(node.op_name());
}

}  // namespace

Profile with_avoided_ops(Profile target, const Strings& names) {
  const Limit never{.bounds = {{Test::never}}, .evidence = {.source = "--avoid", .note = std::string(kAvoided)}};
  for (const std::string& name : names) {
    if (const std::string op = op_named(name, target.format); !op.empty()) target.ops[op] = {never};
    std::erase_if(target.fusions, [&](const Fusion& fusion) {
      const std::string op = op_named(name, target.format);
      return std::ranges::any_of(fusion.steps, [&](const auto& step) { return step.contains(op); });
    });
    target.every_op.push_back(never);
    target.every_op.back().when = {{.key = "layer_name", .bounds = {{Test::one_of, {name}}}}};
  }
  return target;
}

std::function<bool(const Node&)> avoided_nodes(const Model& imported, Dialect target_format, const Strings& names) {
  if (names.empty()) return nullptr;
  std::set<std::pair<const Source*, std::string>> marked;
  const LayerPatterns patterns(imported.graph);
  for (const std::string& name : names) {
    if (!op_named(name, target_format).empty()) continue;  // with_avoided_ops covers it
    bool is_known = !op_named(name, imported.origin).empty();
    for_each_node(imported.graph, [&](const Node& node) {
      for (const auto& layer : node.sources) {
        const bool is_named = layer->name == name || lowercase(layer->op) == lowercase(name);
        if (!is_named && !patterns.is_in_module(name, *layer)) continue;
        is_known = true;
        marked.emplace(layer.get(), operation_of(node));
      }
    });
    if (!is_known) bad_input("--avoid \"{}\" names neither an op nor a layer, nor a module", name);
  }
  if (marked.empty()) return nullptr;
  return [marked](const Node& node) {
    return std::ranges::any_of(node.sources,
                               [&](const auto& layer) { return marked.contains({layer.get(), operation_of(node)}); });
  };
}

}  // namespace opfit

#include "legalize/legalize.h"

#include <algorithm>
#include <set>

#include "formats/formats.h"
#include "legalize/search.h"
#include "ops/attention.h"
#include "passes/caches.h"
#include "passes/fusion/fusion.h"
#include "passes/passes.h"

namespace opfit {
namespace {

bool has_half_weights(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) {
    for (const Value input : node.inputs) found |= input && input.is_constant() && input.dtype() == DType::float16;
  });
  return found;
}

// Fused ops need a recent opset, which not every reader takes. Unless the user chose one, that is worth it only for a
// decoder with a growing cache, where they save a large part of each step, and for a norm whose squares could overflow.
void fuse_where_legal(Graph& graph, const Format& format, const LowerOptions& options) {
  const bool wants_fused =
      !format.has_opsets() || options.opset != 0 || std::ranges::any_of(find_caches(graph), &Cache::grows);
  fuse_attention(graph, [&](const Node& node) {
    const bool is_optional =
        node.as<Attention>() || node.as<Rotary>() || (node.as<RmsNormalize>() && !options.computes_in_half);
    return (wants_fused || !is_optional) && !why_not_lowered(node, format, options);
  });
}

void normalize(Graph& graph, const Format& format, const LegalizeOptions& options) {
  if (format.quantizes_in_types) fold_quantization(graph);
  const bool is_settled = simplify(graph);
  const uint64_t revision = graph.revision();
  if (format.quantizes_in_types) fold_quantization(graph);
  if (options.fuses_attention) fuse_where_legal(graph, format, options.lowering);
  set_layout(graph, format.channels_last);
  if (!is_settled || graph.revision() != revision) simplify(graph);
  if (!format.quantizes_in_types) unfold_quantization(graph);
}

// Rewrites leave Transposes and constants to be simplified, and simplifying may form illegal nodes again. So each round
// simplifies less than the one before, and the last step is always a rewrite.
void legalize_graph(Graph& graph, const Format& format, const LegalizeOptions& options, Legalized& legalized) {
  normalize(graph, format, options);
  for (int round = 0;; ++round) {
    Legalized pass;
    const bool changed = apply_rewrites(graph, format, options, pass);
    legalized.rewrites.insert(legalized.rewrites.end(), pass.rewrites.begin(), pass.rewrites.end());
    if (!changed || round == 2) {
      legalized.blocked.insert(legalized.blocked.end(), pass.blocked.begin(), pass.blocked.end());
      legalized.rejected.insert(legalized.rejected.end(), pass.rejected.begin(), pass.rejected.end());
      return;
    }
    set_layout(graph, format.channels_last);
    if (round == 0) simplify(graph);
  }
}

void drop_repeats(std::vector<AppliedRewrite>& rewrites) {
  std::set<std::pair<const Rewrite*, const Source*>> seen;
  std::erase_if(rewrites, [&](const AppliedRewrite& each) {
    return !seen.emplace(each.rewrite, each.layers.empty() ? nullptr : each.layers[0].get()).second;
  });
}

// One layer of the file may have become several nodes that fail alike.
void drop_repeats(Problems& problems) {
  std::set<std::pair<int, std::string>> seen;
  std::erase_if(problems, [&](const Problem& each) { return !seen.emplace(each.layer.index, each.layer.name).second; });
}

}  // namespace

std::string to_string(Fidelity fidelity) {
  if (fidelity == Fidelity::bit_exact) return "bit-exact";
  return fidelity == Fidelity::up_to_rounding ? "equal up to rounding" : "approximate";
}

Legalized legalize(Graph& graph, const Format& format, const LegalizeOptions& options) {
  Legalized legalized;
  legalize_graph(graph, format, options, legalized);
  drop_repeats(legalized.rewrites);
  drop_repeats(legalized.blocked);
  return legalized;
}

Legalized legalize_and_lower(Model& model, const Format& format, const LegalizeOptions& asked) {
  LegalizeOptions options = asked;
  const Exporter& exporter = exporter_of(format.dialect);
  options.lowering.opset = opset_to_lower_for(format, model, asked.lowering.opset);
  LowerOptions lowering = options.lowering;
  std::vector<Graph*> graphs{&model.graph};
  for (const Body& entry_graph : model.entry_points) graphs.push_back(entry_graph.graph.get());

  Legalized legalized;
  for (Graph* graph : graphs) {
    if (!exporter.keeps_half_arithmetic) {
      if (lowering.half_weights == HalfWeights::none && has_half_weights(*graph)) {
        lowering.half_weights = HalfWeights::exact;
      }
      widen_half_precision(*graph);
    }
    legalize_graph(*graph, format, options, legalized);
    if (legalized.blocked.empty()) legalized.blocked = exporter.prepare(*graph, model.origin, lowering);
  }
  if (legalized.blocked.empty()) legalized.blocked = lower(model, format, lowering);
  drop_repeats(legalized.rewrites);
  drop_repeats(legalized.blocked);
  drop_repeats(legalized.rejected);
  return legalized;
}

}  // namespace opfit

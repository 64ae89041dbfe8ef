#include "compile/lower.h"

#include <algorithm>
#include <ranges>

#include "compile/avoid.h"
#include "formats/formats.h"
#include "target/fusing.h"
#include "target/placement.h"

namespace opfit {
namespace {

// Whether nodes need a legality check. It also turns on the rewrites that are only for targets.
bool has_limits(const Profile& target, const CompileOptions& options) {
  const bool only_lists_ops =
      target.every_op.empty() && std::ranges::all_of(target.ops, [](const auto& op) { return op.second.empty(); });
  if (!only_lists_ops) return true;
  if (!options.is_target_chosen || (target.ops.empty() && target.takes_other_ops)) return false;
  // Where scales are part of the types, a legality check also costs copies of shared weights (derive_weight_copies).
  // Naming the plain profile should not. One that merely lists the same ops may be for an accelerator that needs them.
  const Profile& plain = plain_profile(target.format);
  const bool is_plain =
      target.name == plain.name && std::ranges::equal(std::views::keys(target.ops), std::views::keys(plain.ops));
  return !is_plain || !format_of(target.format).quantizes_in_types;
}

HalfWeights half_weights_for(const Model& imported, QuantizeMode mode) {
  if (mode == QuantizeMode::fp16) return HalfWeights::all;
  return mode == QuantizeMode::keep && imported.half_weights ? HalfWeights::exact : HalfWeights::none;
}

// Why a node would stop the whole model, and not merely run on the CPU.
std::optional<std::string> why_fatal(const Profile& target, const Node& node) {
  for (const Finding& finding : findings(target, node)) {
    if (finding.evidence.effect > Effect::refused) return finding.reason;
  }
  return std::nullopt;
}

}  // namespace

void check_opset(const Profile& target, int opset) {
  check_opset_applies(format_of(target.format), opset);
  if (target.opset != 0 && opset > target.opset) bad_input("{} stops at opset {}", target.name, target.opset);
}

LegalizeOptions legalize_options(const Model& imported, const Profile& target, const CompileOptions& options) {
  check_opset(target, options.opset);
  LegalizeOptions legalizing{.lowering = {.opset = options.opset != 0 ? options.opset : target.opset,
                                          .half_weights = half_weights_for(imported, options.quantize),
                                          .kernels_saturate = target.quantization.saturates,
                                          .computes_in_half = target.computes_in_half,
                                          .uint16 = target.quantization.uint16,
                                          .mixed_readers = target.quantization.mixed_readers,
                                          .gaps = target.gaps},
                             .approximate = options.approximate,
                             .misses_approximation = options.missed ? &options.missed->approximate : nullptr,
                             .avoid = avoided_nodes(imported, target.format, options.avoid)};
  if (!has_limits(target, options)) return legalizing;

  const bool as_quantized = options.judge_as_quantized && target.quantization.required;
  legalizing.lowering.why_illegal = [&target, as_quantized](const Node& node) {
    return as_quantized ? why_illegal_once_quantized(target, node) : why_illegal(target, node);
  };
  if (!target.fusions.empty()) {
    legalizing.lowering.fused_among = [&target](const std::vector<Node*>& nodes) {
      std::unordered_set<const Node*> fused;
      for (const FusedChain& chain : fused_chains(target, nodes))
        fused.insert(chain.layers.begin(), chain.layers.end());
      return fused;
    };
  }
  if (target.fallback != Fallback::none)
    legalizing.why_fatal = [&target](const Node& node) { return why_fatal(target, node); };
  return legalizing;
}

Legalized lower_model(Model& model, const Profile& target, const LegalizeOptions& options,
                      const std::vector<AppliedRewrite>& earlier) {
  Legalized legalized = legalize_and_lower(model, format_of(target.format), options);
  legalized.rewrites.insert(legalized.rewrites.begin(), earlier.begin(), earlier.end());
  if (legalized.blocked.empty()) importer_of(model.origin).reveal_defaults(model.graph);
  return legalized;
}

}  // namespace opfit

#pragma once

#include <set>

#include "formats/common/format.h"
#include "ops/builder.h"

namespace opfit {

enum class HalfWeights : uint8_t {
  none,
  exact,  // those float32 weights that float16 holds without loss
  all,
};

struct LowerOptions {
  int opset = 0;  // ONNX only; 0 lets the format choose
  HalfWeights half_weights = HalfWeights::none;
  bool kernels_saturate = false;  // the file may run on an x86 CPU without VNNI
  bool computes_in_half = false;  // float32 layers will run in float16, where squares soon overflow
  bool uint16 = false;            // 16-bit activations are to be stored as unsigned
  bool mixed_readers = true;      // one DequantizeLinear may feed both float and integer layers
  // The legality check: why the target rejects one of the format's nodes, or nothing if it is legal. If unset, every
  // node is legal.
  std::function<std::optional<std::string>(const Node&)> why_illegal;
  // Which of one pattern's nodes the target fuses into a legal layer, so that `why_illegal` does not apply to them.
  std::function<std::unordered_set<const Node*>(const std::vector<Node*>&)> fused_among;
  // The gaps (missing kernels and bugs) of the target's runtime, by their names in the format's gaps.h. Lowering works
  // around these. Unset: around all that it knows.
  std::optional<std::set<std::string, std::less<>>> gaps;
  bool keeps_entry_points = false;  // also where each further one needs a file of its own
  bool holds_caches = false;        // Exporter::hold_state will follow

  bool has_gap(std::string_view name) const { return !gaps || gaps->contains(name); }
};

// A Builder that can also emit a format's own nodes. Any core nodes that it makes are lowered afterwards, so a lowering
// pattern may use `b.reshape`, `b.cast` and `b.dims`, and may transpose weights.
class Lowering : public Builder {
 public:
  Lowering(const Format& format, const LowerOptions& options) : format_(format), options_(options) {}

  const LowerOptions& options() const { return options_; }
  const Format& format() const { return format_; }

  // The caller may go on to set the node's version, domain or bodies. A null input is an omitted one.
  Node& emit_node(std::string_view type, Values inputs, Types outputs, Attributes attributes = {});
  Value emit(std::string_view type, const Values& inputs, const Type& output, Attributes attributes = {});

 private:
  const Format& format_;
  const LowerOptions& options_;
};

// One way to write a core op in a format. A pattern only translates: if the format lacks this form of the op, it
// refuses with a reason, and legalization looks for a rewrite.
// Nodes are lowered last to first, so the producers of a node's inputs are still core ops, and a pattern may fuse one
// (a Conv into the activation after it, say). Such a pattern returns Outcome::no_match() if the producer is not the one
// it looks for. Subgraphs attached to an emitted node may hold core nodes. Dims and AsDim need no pattern.
struct LoweringPattern {
  const OpInfo* op;
  Outcome (*lower_node)(Lowering& b, const Node& n);
};
using LoweringPatterns = std::vector<LoweringPattern>;

// Wraps `Outcome lower_slice(Lowering& b, const Slice& op, const Node& n)` as lowering_pattern<Slice, lower_slice>().
template <CoreOp T, Outcome (*Lower)(Lowering&, const T&, const Node&)>
constexpr LoweringPattern lowering_pattern() {
  return {&T::info, [](Lowering& b, const Node& n) { return Lower(b, *n.as<T>(), n); }};
}

// Why `node` cannot be lowered to nodes that are legal on the target; nothing if it can. Changes nothing, and works on
// a node in a patch that is not yet applied.
std::optional<std::string> why_not_lowered(const Node& node, const Format& format, const LowerOptions& options);

// Replaces every core node by the format's own nodes, in place, and calls the exporter's `finish`. If no pattern gives
// a node a form that is legal on the target, the first pattern that matches is used anyway. Returns the layers that no
// pattern matches.
Problems lower(Model& model, const Format& format, const LowerOptions& options);

}  // namespace opfit

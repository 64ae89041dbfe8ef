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
  // Why the target would not take one of the format's nodes, or nothing if it would. Unset: it takes them all.
  std::function<std::optional<std::string>(const Node&)> why_illegal;
  // The gaps (missing kernels and bugs) of the target's runtime, by their names in the format's gaps.h. Lowering works
  // around these. Unset: around all that it knows.
  std::optional<std::set<std::string, std::less<>>> gaps;

  bool has_gap(std::string_view name) const { return !gaps || gaps->contains(name); }
};

// A Builder that can also make a format's own nodes. Core nodes that it makes are lowered in their turn, so
// `b.reshape`, `b.cast` and `b.dims` work in a lowering pattern, and so does moving the axes of weights.
class Lowering : public Builder {
 public:
  Lowering(const Format& format, const LowerOptions& options) : format_(format), options_(options) {}

  const LowerOptions& options() const { return options_; }
  const Format& format() const { return format_; }

  // The caller may go on to set the node's version, domain or bodies. A null input is an omitted one.
  Node& emit_node(std::string_view type, const Values& inputs, const Types& outputs, Attributes attributes = {});
  Value emit(std::string_view type, const Values& inputs, const Type& output, Attributes attributes = {}) {
    return emit_node(type, inputs, {output}, std::move(attributes)).output();
  }

 private:
  const Format& format_;
  const LowerOptions& options_;
};

// One way to write a core op in a format. It only spells: a form that the format lacks is refused, with the reason,
// and left to a rewrite. Nodes are lowered last to first, so a lowering pattern may look at the core producers of its
// inputs and take one in (a fused activation, say); it returns Outcome::no_match() where they are not what it is for.
// Bodies that it attaches to an emitted node may hold core nodes. Dims and AsDim need no spelling.
struct LoweringPattern {
  const OpInfo* op;
  Outcome (*lower_node)(Lowering& b, const Node& n);
};

// For `Outcome lower_slice(Lowering& b, const Slice& op, const Node& n)`: spelling<Slice, lower_slice>().
template <CoreOp T, Outcome (*Lower)(Lowering&, const T&, const Node&)>
constexpr LoweringPattern lowering_pattern() {
  return {&T::info, [](Lowering& b, const Node& n) { return Lower(b, *n.as<T>(), n); }};
}

// Why `node`, which may be part of a patch, cannot be written for the target; nothing if it can. Changes nothing.
std::optional<std::string> why_not_lowered(const Node& node, const Format& format, const LowerOptions& options);

// Turns every core node into the format's own, in place, and calls the format's `finish`. Where the target objects to
// every spelling of a node, the first that the format has is used. Returns the layers that have none.
Problems lower(Model& model, const Format& format, const LowerOptions& options);

}  // namespace opfit

#pragma once

#include "quantize/quantizer.h"
#include "quantize/ranges.h"

namespace opfit {

// A Conv, ConvTranspose or MatMul.
bool is_product(const Node& node);
bool is_an_input(Value x);  // a graph input, perhaps transposed or reshaped
// Whether a node only selects or interpolates its inputs' values, so that its inputs and result can share an encoding.
bool passes_values(const Node& node);

// Which layers compute on integers, and which values are quantized as soon as they are produced.
struct Plan {
  std::unordered_map<const Node*, Width> widths;  // float layers are not listed
  ValueSet rounded;
  ValueSet unrounded;  // mixtures of very different ranges; they stay float even as inputs or outputs

  Width width(const Node* node) const;
};

Plan make_plan(const Graph& graph, const Observations& seen, const Scheme& scheme, const Quantizer::Lifted& lifted);

// The part of a plan that concerns one layer, with the activation that is fused into it. The steps of a
// 16-bit norm count as one layer.
Plan plan_for_one(const Plan& whole, const Node& node, const Observations& seen);

// The Clip that an integer kernel applies to a node's result before rounding it, if there is one.
const Node* fused_clip(const Node& node);

// The 8-bit range of each activation. A value that is only moved or selected takes the range of the result, and one
// that reaches an output unchanged is never clipped.
ValueMap<RealRange> choose_ranges(const Graph& graph, const Observations& seen, const Plan& plan);

}  // namespace opfit

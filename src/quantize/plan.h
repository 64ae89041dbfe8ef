#pragma once

#include "quantize/quantizer.h"
#include "quantize/ranges.h"

namespace opfit {

bool is_product(const Node& node);
bool is_an_input(Value x);  // perhaps in another layout
// Whether a node's result holds values of its inputs, or lies between them, so that one encoding serves both.
bool passes_values(const Node& node);

// Which layers compute on integers, and which values are rounded as they are made.
struct Plan {
  std::unordered_map<const Node*, Width> widths;  // without the float ones
  ValueSet rounded;
  ValueSet unrounded;  // these hold parts of very different ranges, and stay float even as ports

  Width width(const Node* node) const;
};

Plan make_plan(const Graph& graph, const Observations& seen, const Scheme& scheme, const Quantizer::Lifted& lifted);

// The part of a plan that concerns one layer, with the activation that is fused into it.
Plan plan_for_one(const Plan& whole, const Node& node);

// The Clip that an integer kernel applies to a node's result before rounding it, if there is one.
const Node* fused_clip(const Node& node);

// The 8-bit range of each activation. A value that is only passed on takes the range of what it becomes, and one that
// reaches an output unchanged is never clipped.
ValueMap<RealRange> choose_ranges(const Graph& graph, const Observations& seen, const Plan& plan);

}  // namespace opfit

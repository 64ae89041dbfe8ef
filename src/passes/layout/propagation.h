#pragma once

#include "ops/builder.h"

namespace opfit {

// How a Transpose propagates through one node: given its data inputs transposed by `in`, `op` yields the node's outputs
// transposed by `out`.
struct Propagation {
  Op op;
  Perm in, out;
  Node* dense = nullptr;  // for a flattening Reshape: the MatMul whose weights are reordered to match
};

// These return nullopt if the permutation cannot propagate through the node.
std::optional<Propagation> propagate_from_input(const Node& node, const Perm& in);
std::optional<Propagation> propagate_from_output(const Node& node, const Perm& out);

// Whether an op that formats prefer on the last axis works along another.
bool is_off_last_axis(const Op& op, int rank);

size_t data_input_count(const Node& node);

// Replaces the node with `propagation.op` between Transposes, so that the rest of the graph sees the same values.
void apply_propagation(Graph& graph, Node& node, const Propagation& propagation);

}  // namespace opfit

#pragma once

#include "ops/builder.h"

namespace opfit {

// A way for a node to work on transposed tensors: given its data inputs transposed by `in`, `op` yields its outputs
// transposed by `out`.
struct Propagation {
  Op op;
  Perm in, out;
  Node* dense = nullptr;  // for a Reshape that flattens: the MatMul whose weights make up for the new order
};

// Nothing where the node cannot follow.
std::optional<Propagation> propagate_from_input(const Node& node, const Perm& in);
std::optional<Propagation> propagate_from_output(const Node& node, const Perm& out);

// Whether an op that formats prefer on the last axis works along another.
bool is_off_last_axis(const Op& op, int rank);

size_t data_input_count(const Node& node);

// Replaces the node by the turned one between Transposes, which is the same to the rest of the graph.
void apply_propagation(Graph& graph, Node& node, const Propagation& propagation);

}  // namespace opfit

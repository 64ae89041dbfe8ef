#pragma once

#include "graph/model.h"
#include "ops/builder.h"

// Core has no sequences. While a graph is raised, one is held by an ONNX node over core values, which is dropped once
// the layers that read it have been raised: a SequenceConstruct of its elements, or a SplitToSequence of their stack.
namespace opfit::onnx::raising {

Value sequence_of(Builder& b, const Node& n, const Values& elements);
Value sequence_of_rows(Builder& b, const Node& n, Value stack);
Values elements_of(Value sequence);  // refuses where their number is known only at run time

Problems remaining_sequences(const Graph& graph);

}  // namespace opfit::onnx::raising

#pragma once

#include "formats/tensorflow/graph_def.h"
#include "formats/tensorflow/read_tensor.h"
#include "graph/graph.h"

namespace opfit::tensorflow {

// The stored value of the variable that a node of the main graph declares. Refuses if there is none.
using VariableLookup = std::function<Tensor(const std::string& node)>;

Type placeholder_type(const NodeDef& node);

// Adds the nodes that `main` needs to `graph`, whose inputs are its arguments, and returns its results.
//  - Calls are inlined. If, Case and While get their functions as bodies: "then" and "else", the branches in order, and
//    "cond" and "body".
//  - A variable's node has the stored value as its input. Nodes read the value last assigned in place of the handle.
//  - Each variable that is assigned gets one node at the end, marked with kNewState.
Values expand(const Function& main, Library& library, const VariableLookup& stored, const Owner& owner, Graph& graph);

}  // namespace opfit::tensorflow

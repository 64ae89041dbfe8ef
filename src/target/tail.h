#pragma once

#include <set>

#include "graph/graph.h"

namespace opfit {

// A model in two parts that run in sequence.
struct TailCut {
  std::set<int> layers;  // of the second part, by their index in the file
  Strings tensors;       // what the first part gives; empty if there is no first part, or no way to name its results
};

// Splits a graph as read so that the second part holds these layers and all that depends on them, and nothing else.
TailCut cut_before(const Graph& graph, const std::set<int>& layers);

}  // namespace opfit

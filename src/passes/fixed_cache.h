#pragma once

#include "graph/graph.h"

namespace opfit {

// Whether a decoder takes any number of tokens in one call.
bool takes_any_token_count(const Graph& graph);

// The static form of a decoder whose caches grow: one sequence, `steps` tokens in each call unless the graph fixes
// their number, and caches of `length` slots in and out. A new last input says how many slots are filled. A mask covers
// all slots, and an input that reorders the batch is gone. BadInput if other sizes stay dynamic, and Blocked for a
// layer that has no static form.
Graph with_fixed_caches(const Graph& graph, int64_t length, int64_t steps);

}  // namespace opfit

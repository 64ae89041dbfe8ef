#pragma once

#include "graph/graph.h"

// The key-value caches of a decoder, found from the structure of an imported graph.
namespace opfit {

// An input that attention reads, and the output that holds it with the new tokens added, to be fed back.
struct Cache {
  size_t input = 0;
  size_t output = 0;
  int axis = 0;       // along which the tokens lie
  bool grows = true;  // it starts empty; otherwise it has one fixed shape, and starts as zeros
  // Of a fixed cache: the integer input that says which slots the new tokens go to.
  std::optional<size_t> slots;
  // The integer input, if any, that reorders the batch first, as beam search needs. 0, 1, 2, ... keeps the order.
  std::optional<size_t> order;
};

std::vector<Cache> find_caches(const Graph& graph);  // in the order of their inputs

// Merges the size symbols of a decoder with growing caches: the lengths of caches that grow by the same amount, and
// meeting_sizes() that have the same label. Masks and positions are then computed once, and not once for each layer.
void share_cache_sizes(Graph& graph);

// Pairs of sizes that one layer broadcasts together, or that a Concat needs to match. They are equal unless one is 1.
std::vector<std::pair<Dim, Dim>> meeting_sizes(const Graph& graph);

}  // namespace opfit

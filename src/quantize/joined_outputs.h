#pragma once

#include "quantize/quantizer.h"
#include "quantize/statistics.h"

// A detector often joins boxes in pixels with scores below 1. One 8-bit scale for both erases the scores.
namespace opfit {

struct JoinedOutput {
  std::string name;
  Node* concat;
  std::vector<Node*> after;  // what moves the joined values on to the output, in order
  int fewest_levels;         // that a part would get
};

std::vector<JoinedOutput> find_joined_outputs(const Graph& graph, const Observations& seen);

// Makes each part an output of its own, NAME_0, NAME_1 and so on, where the joined one was.
void split_output(Graph& graph, const std::string& name);

}  // namespace opfit

#pragma once

#include <unordered_set>

#include "quantize/quantizer.h"
#include "quantize/statistics.h"

// Keeps values of very different ranges from sharing a scale: in integers where the graph can be rearranged for that,
// and else in float. It needs no further calibration, so one range cache serves with and without --split-outputs.
namespace opfit {

struct Separation {
  ValueSet unrounded;
  std::unordered_set<const Node*> float_layers;
  std::vector<JoinedOutput> split;  // their parts meet only in a last Concat
  FloatJoins joins;
  int rearranged = 0;  // the layers that now read each part on its own, or grown to one range
};

// The graph computes what it did. `seen` gains the statistics of its new values.
Separation separate_ranges(Graph& graph, Observations& seen, const Scheme& scheme);

// Makes each run an output of its own, NAME_0, NAME_1 and so on, where the joined one was.
void split_output(Graph& graph, const JoinedOutput& output);

}  // namespace opfit

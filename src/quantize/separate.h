#pragma once

#include <unordered_set>

#include "quantize/quantizer.h"
#include "quantize/statistics.h"

// Keeps values of very different ranges from sharing a scale. Where it can, it rearranges the graph so that they stay
// in integers; elsewhere it leaves them in float. It needs no further calibration, so one range cache works with and
// without --split-outputs.
namespace opfit {

struct Separation {
  ValueSet unrounded;
  std::unordered_set<const Node*> float_layers;
  std::vector<JoinedOutput> split;  // outputs to split; only a final Concat joins their parts
  FloatJoins joins;
  int rearranged = 0;  // how many layers now read the parts separately, or scaled to a common range
};

// The graph's results do not change. `seen` gains the statistics of the new values.
Separation separate_ranges(Graph& graph, Observations& seen, const Scheme& scheme);

// Replaces the joined output with one output for each of its runs: NAME_0, NAME_1 and so on.
void split_output(Graph& graph, const JoinedOutput& output);

}  // namespace opfit

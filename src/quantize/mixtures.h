#pragma once

#include "quantize/quantizer.h"
#include "quantize/statistics.h"

// A detector joins boxes in pixels with scores below 1. One 8-bit scale for both would erase the scores, wherever the
// two share a tensor. This finds such tensors, and follows their parts through the graph.
namespace opfit {

struct PartRange {
  float low = 0;
  float high = 0;
  bool is_index = false;  // such as a class number, which any rounding would turn into another

  float reach() const { return std::max(-low, high); }
};

// A value that consists of parts with ranges of their own.
struct Mixture {
  std::vector<PartRange> parts;
  int axis = -1;           // along which the parts lie; -1 where that is not known
  Ints owners;             // for each index of that axis, the number of its part
  int fewest_levels = 0;   // that one scale would leave to a part
  bool is_uneven = false;  // those are too few

  Ints indices_of(int64_t part) const;
};

using Mixtures = ValueMap<Mixture>;

// Parts come from a Concat, from the channels of an input, and from constant factors or offsets near an output.
Mixtures trace_mixtures(const Graph& graph, const Observations& seen, Width width);

// The groups into which wide gaps between their ranges divide a value's channels, if those cannot share a scale.
std::optional<Mixture> uneven_channels(Value x, const Observations& seen, Width width);

// The values whose elements reach an output one by one: moved, or changed by a function or a constant.
ValueSet values_near_outputs(const Graph& graph);

// The axis of a node's result that its first input's `axis` becomes, if the node works along other axes only.
std::optional<int> untouched_axis(const Node& node, int axis);

bool is_elementwise_arithmetic(const Node& node);
bool is_probability(const Node& node);  // a Sigmoid or Softmax

// Bounds on the result of elementwise arithmetic, from those on its operands.
std::optional<PartRange> result_bounds(const Node& node, const std::vector<PartRange>& operands);

}  // namespace opfit

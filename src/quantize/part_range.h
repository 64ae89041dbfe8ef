#pragma once

#include "quantize/statistics.h"

// Interval arithmetic on the ranges of a tensor's parts.
namespace opfit {

struct PartRange {
  float low = 0;
  float high = 0;
  bool is_index = false;  // such as a class number, which any rounding would turn into another

  float reach() const { return std::max(-low, high); }
};

PartRange hull(const PartRange& a, const PartRange& b);
PartRange hull_of(const std::vector<PartRange>& each, const Ints& indices);

std::vector<PartRange> channel_bounds(const Statistics& seen);
std::vector<PartRange> constant_bounds(Value constant, int axis);  // for each index of the axis

bool is_elementwise_arithmetic(const Node& node);
bool is_probability(const Node& node);  // a Sigmoid or Softmax

// Bounds on the result of elementwise arithmetic, from those on its operands.
std::optional<PartRange> result_bounds(const Node& node, const std::vector<PartRange>& operands);

}  // namespace opfit

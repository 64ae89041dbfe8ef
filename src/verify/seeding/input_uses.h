#pragma once

#include "graph/graph.h"

namespace opfit {

struct ValueBounds {
  double low = 0;
  double high = 0;
};

// What an imported graph does with one of its inputs, and so which values make sense for it.
struct InputUses {
  std::optional<ValueBounds> indices;   // it indexes a table, which takes these; both ends count
  std::optional<int64_t> length;        // it says how much of an axis of this size is filled
  std::optional<ValueBounds> expected;  // of a float: the range that its first layers are made for
  std::vector<double> compared_to;      // constants that it is tested for, the largest first
  double useful_below = 0;              // of an integer: how far its values make a difference, if they are numbers

  bool is_mask = false;            // it is taken as true or false, or as 1 - x
  bool may_be_mask = false;        // it is summed, or multiplies other data
  bool is_hashed = false;          // it is divided, or its bits are used
  bool is_count = false;           // of cells, trips or bits, so it must stay small
  bool has_hidden_bounds = false;  // an op that is not imported uses it, or it becomes an index in a way not followed
  bool is_boxes = false;           // rows of x1, y1, x2, y2
  bool feeds_index = false;
  bool scatters = false;     // where two indices are equal, either update may win
  bool is_positive = false;  // it meets a root or a logarithm, or is a divisor or a size
};

InputUses uses_of(const Graph& graph, Value input, const Bindings& sizes);

}  // namespace opfit

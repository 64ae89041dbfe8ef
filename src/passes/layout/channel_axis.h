#pragma once

#include "graph/graph.h"

namespace opfit {

// The axes of a value that spatial ops use as their channel axis: the first such ops after an input, or the last ones
// before an output. Sorted; empty if it meets none, and longer than one if they disagree.
Ints channel_axes_of_input(Value input);
Ints channel_axes_of_output(Value output);

}  // namespace opfit

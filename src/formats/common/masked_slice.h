#pragma once

#include "ops/builder.h"

namespace opfit {

// NumPy's x[...] as graph files store it: an entry for each item between the brackets, and masks in which bit i is
// about item i.
struct MaskedSlice {
  Shape begins, ends;
  Ints steps;
  int64_t open_begins = 0;
  int64_t open_ends = 0;
  int64_t ellipsis = 0;
  int64_t new_axes = 0;
  int64_t dropped_axes = 0;  // the item is a single index
};

Value masked_slice(Builder& b, Value x, const MaskedSlice& items);

}  // namespace opfit

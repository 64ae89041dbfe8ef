#pragma once

#include "ops/movement.h"
#include "quantize/part_range.h"
#include "quantize/quantizer.h"

// Tensors that mix values of very different ranges. For example, a detector concatenates boxes in pixels with scores
// below 1, and one 8-bit scale for both would round the scores to zero.
namespace opfit {

// A tensor made of parts that each have their own range.
struct Mixture {
  std::vector<PartRange> parts;
  int axis = -1;           // along which the parts lie; -1 where that is not known
  Ints owners;             // for each index of that axis, the number of its part
  int fewest_levels = 0;   // the fewest levels that any part would get under a shared scale
  bool is_uneven = false;  // the parts cannot share a scale

  Ints indices_of(int64_t part) const;
};

using Mixtures = ValueMap<Mixture>;

bool is_traceable(Dim size);  // whether an axis of this size can have owners

// Sets `fewest_levels` and `is_uneven`.
void judge(Mixture& mixture, Width width);

// Groups the indices of an axis into parts, wherever there is a wide gap between their ranges. Returns nullopt if they
// can all share a scale.
std::optional<Mixture> grouped_by_gaps(const std::vector<PartRange>& bounds, int axis, Width width);
std::optional<Mixture> uneven_channels(Value x, const Observations& seen, Width width);  // the same, for its last axis

// The mixture after a Reshape or a Slice. `given` must have an axis. Call judge() on the result.
Mixture reshaped(const Mixture& given, const Shape& from, const Shape& to);
Mixture sliced(const Mixture& given, const Range& range);

}  // namespace opfit

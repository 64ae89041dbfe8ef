#pragma once

#include "ops/movement.h"
#include "quantize/part_range.h"
#include "quantize/quantizer.h"

// A detector joins boxes in pixels with scores below 1. One 8-bit scale for both would erase the scores.
namespace opfit {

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

bool is_traceable(Dim size);  // whether an axis of this size can have owners

// Sets `fewest_levels` and `is_uneven`.
void judge(Mixture& mixture, Width width);

// The groups into which wide gaps between their ranges divide the indices of an axis, if those cannot share a scale.
std::optional<Mixture> grouped_by_gaps(const std::vector<PartRange>& bounds, int axis, Width width);
std::optional<Mixture> uneven_channels(Value x, const Observations& seen, Width width);  // the same, for its last axis

// `given` must have an axis. The results have yet to be judged.
Mixture reshaped(const Mixture& given, const Shape& from, const Shape& to);
Mixture sliced(const Mixture& given, const Range& range);

}  // namespace opfit

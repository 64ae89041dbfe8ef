#pragma once

#include "graph/tensor.h"

// One output may join values of different scales, such as pixels and scores. An error that is small for the whole may
// wipe out a part, so each part's error is also measured relative to that part.
namespace opfit {

// One output of one call, from the reference and from the model under test, as real numbers.
struct OutputPair {
  Ints shape;
  std::vector<float> want;
  std::vector<float> have;
};

// One slice along an axis or, for scores that are mostly near zero, all such slices together.
struct Part {
  std::string place;  // "at index 4 of axis 1"
  size_t index = 0;   // of its first slice
  bool is_scores = false;
  double error = 0;  // relative L2 error

  int levels = 0;         // how many different values the model under test gives, counted up to `wanted_levels`
  int wanted_levels = 0;  // how many the reference has, when rounded to a 64th of its largest

  // Scores only. A detection is a score above half of the highest. It has changed if the other model's is under a
  // quarter.
  int64_t detections = 0;
  int64_t changed_detections = 0;
};

// The parts along every axis, over all calls. Slices that are negligible beside those of a like scale are left out.
// With `has_scores`, slices that stay between 0 and 1 are taken for probabilities, and a detector's background is left
// out. A difference of up to `step` counts as none.
std::vector<Part> parts_of(const std::vector<OutputPair>& calls, bool has_scores, double step);

}  // namespace opfit

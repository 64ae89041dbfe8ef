#pragma once

#include <map>

#include "ops/builder.h"
#include "quantize/mixture.h"

namespace opfit {

// Computes the parts of a mixture each on its own, from where they first meet, so that no new value holds two of them.
// Refuses where a layer on the way cannot be done part by part.
class PartBuilder {
 public:
  // New values that compute something get their ranges in `seen`.
  PartBuilder(Builder& b, const Mixtures& mixtures, Observations& seen) : b_(b), mixtures_(mixtures), seen_(seen) {}

  // Neighbouring indices of the mixture's axis that belong to one part.
  struct Run {
    Value value;
    int64_t part;
  };
  std::vector<Run> runs_of(Value x);  // joined along that axis, they give x

 private:
  std::vector<Run> runs_of(Value x, const Ints& indices);
  Value elements_of(Value x, int axis, const Ints& indices);
  Value sliced(Value x, int axis, const Ints& indices);
  Value part_of(Value x, int64_t part);
  Value computed_part(const Node& node, int64_t part);

  Builder& b_;
  const Mixtures& mixtures_;
  Observations& seen_;
  ValueMap<std::map<int64_t, Value>> built_;
};

}  // namespace opfit

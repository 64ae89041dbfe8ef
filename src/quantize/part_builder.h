#pragma once

#include <map>

#include "ops/builder.h"
#include "quantize/mixture.h"

namespace opfit {

// Rebuilds the computation of a mixture once for each part, from where the parts were first joined, so that no new
// value holds two parts. Throws a Refusal if a layer on the way cannot be computed part by part.
class PartBuilder {
 public:
  // New values that compute something get their ranges in `seen`.
  PartBuilder(Builder& b, const Mixtures& mixtures, Observations& seen) : b_(b), mixtures_(mixtures), seen_(seen) {}

  // Neighbouring indices of the mixture's axis that belong to one part.
  struct Run {
    Value value;
    int64_t part;
  };
  std::vector<Run> runs_of(Value x);  // concatenated along that axis, they give x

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

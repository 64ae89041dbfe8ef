#pragma once

#include "passes/io_map.h"
#include "verify/layers/model_on_runtime.h"
#include "verify/layers/similarity.h"
#include "verify/model_under_test.h"

namespace opfit {

// The reference's tensor that one of the tested model's should equal.
struct Counterpart {
  Value reference;
  std::optional<Perm> perm;  // of a port, whose sizes are not known before it is run
  std::optional<Relayout> layout;

  Tensor in_tested_layout(const Tensor& tensor) const;
};

using Counterparts = ValueMap<Counterpart>;

// For each layer of a converted model, the names of the source's layers that it was made from.
using Provenance = std::vector<Strings>;

// Two files with the same layers, wired alike, are paired by place. Others are run, and paired by value; past the
// last tensors that agree to within `limit`, names, provenance and structure decide as well.
Counterparts find_counterparts(const ModelOnRuntime& reference, const ModelOnRuntime& tested, const IoMap& io_map,
                               const Provenance& provenance, double limit);

}  // namespace opfit

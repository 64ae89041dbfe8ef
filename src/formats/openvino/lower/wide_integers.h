#pragma once

#include "graph/model.h"

namespace opfit::openvino {

// OpenVINO's CPU device holds every integer in 32 bits. Where a core graph's values exceed that, as in a hash function,
// this computes them on pairs of int32 instead. Returns the layers for which that is impossible, such as those whose
// large values are outputs of the model.
Problems split_wide_integers(Graph& graph);

}  // namespace opfit::openvino

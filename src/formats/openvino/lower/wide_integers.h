#pragma once

#include "graph/model.h"

namespace opfit::openvino {

// OpenVINO's CPU device holds every integer in 32 bits. Where a core graph's values outgrow those, as a hash's do,
// computes them in pairs of int32 instead. Returns the layers whose large values cannot be carried so, such as those
// that the model gives out.
Problems split_wide_integers(Graph& graph);

}  // namespace opfit::openvino

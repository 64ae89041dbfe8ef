#pragma once

#include "graph/graph.h"

namespace opfit::tensorflow::importing {

// FakeQuant is imported as int8. Integer kernels take weights with a zero point, as TensorFlow 1 trains them, only as
// uint8, and weights with a scale for each channel only as int8. If the imported graph has the first kind alone, this
// makes all of it uint8, so that no layer needs a conversion around it. The real values stay the same.
void choose_quantized_storage(Graph& graph);

}  // namespace opfit::tensorflow::importing

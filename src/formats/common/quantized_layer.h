#pragma once

#include "graph/node.h"

namespace opfit {

// Whether a node, as read from a file, has to do with quantization: by the name of its op, or the types of its inputs.
bool is_quantized_layer(const Node& as_read);

}  // namespace opfit

#pragma once

#include "formats/tflite/buffers.h"
#include "graph/node.h"

namespace opfit::tflite {

// `shape` has a placeholder size for each dynamic dimension.
Reference write_tensor(TableWriter& tables, Buffers& buffers, const ValueData& value, const Ints& shape);

}  // namespace opfit::tflite

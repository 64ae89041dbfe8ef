#pragma once

#include "formats/tflite/buffers.h"
#include "graph/node.h"

namespace opfit::tflite {

struct BlockwiseDetails {
  int64_t scales = 0;  // the index of their tensor
  int64_t block_size = 0;
};

// `shape` has a placeholder size for each dynamic dimension.
Reference write_tensor(TableWriter& tables, Buffers& buffers, const ValueData& value, const Ints& shape,
                       const std::optional<BlockwiseDetails>& blockwise);

}  // namespace opfit::tflite

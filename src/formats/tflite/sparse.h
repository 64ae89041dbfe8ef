#pragma once

#include "graph/attributes.h"

namespace opfit::tflite {

// TFLite's sparse encoding: a level for each axis or block axis, each either dense or compressed (CSR).
struct SparseTensor {
  struct Level {
    bool is_compressed = false;
    int64_t dense_size = 0;
    Tensor segments, indices;  // int32, uint16 or uint8
  };

  Ints traversal_order, block_map;
  std::vector<Level> levels;
  Tensor values;

  // The dense tensor, computed when it is first read. Refuses levels that do not describe `type`.
  Tensor dense(const Type& type) const;

  // The sparse encoding is kept in the extras of the dense constant, so that it can be written back.
  void store(Attributes& extras) const;
  static bool is_stored(const Attributes& extras);
  static SparseTensor load(const Attributes& extras);
};

}  // namespace opfit::tflite

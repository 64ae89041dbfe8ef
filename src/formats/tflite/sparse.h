#pragma once

#include "graph/attributes.h"

namespace opfit::tflite {

// A tensor stored by levels, each dense or in compressed rows.
struct SparseTensor {
  struct Level {
    bool is_compressed = false;
    int64_t dense_size = 0;
    Tensor segments, indices;  // int32, uint16 or uint8
  };

  Ints traversal_order, block_map;
  std::vector<Level> levels;
  Tensor values;

  // Refuses levels that do not describe `type`. The elements are laid out when they are first read.
  Tensor dense(const Type& type) const;

  // The sparse encoding is kept in the extras of the dense constant, so that it can be written back.
  void store(Attributes& extras) const;
  static bool is_stored(const Attributes& extras);
  static SparseTensor load(const Attributes& extras);
};

}  // namespace opfit::tflite

#pragma once

#include "ops/block_quantized.h"
#include "support/random.h"

namespace opfit::testing {

// Of any dtype, with or without zero points and padding.
inline BlockWeights random_block_weights(Random& r, int64_t rows) {
  const DType dtype = r.one_of({DType::uint4, DType::int4, DType::uint8, DType::int8});
  const int64_t size = r.one_of({5, 16, 32, 32, 64, 96});
  const int64_t blocks = r.between(1, 3);
  const auto codes = [&](const Ints& shape) {
    return r.floats(shape, static_cast<double>(lowest(dtype)), static_cast<double>(highest(dtype))).cast(dtype);
  };
  const Tensor scales = r.floats({rows, blocks}, -0.1, 0.1).cast(r.one_of({DType::float16, DType::float32}));
  const Tensor zero_points = r.chance(0.3) ? Tensor() : r.chance() ? codes({rows, blocks}) : r.floats({rows, blocks});
  return {codes({rows, blocks, size}), scales, zero_points, blocks * size - (r.chance() ? 0 : r.between(0, size - 1))};
}

}  // namespace opfit::testing

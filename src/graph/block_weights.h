#pragma once

#include "graph/tensor.h"

namespace opfit {

// A block-quantized matrix. Each row is cut into blocks of equal length, and each block has its own scale and zero
// point: real = scale * (code - zero_point). With one block a row, that is quantization per channel.
// Copies share their tensors. Layers that hold copies of one BlockWeights are written with one copy of the weights.
class BlockWeights {
 public:
  // No weights. Ops need it: Boost.PFR takes over a minute to count fields that have no default.
  BlockWeights() = default;
  // `codes`: 4- or 8-bit integers, [rows, blocks, block_size]. Signed ones are stored as unsigned, with the same
  // values. `scales`: floats, [rows, blocks]. They may be negative or zero. `zero_points`: [rows, blocks], integers or
  // floats. Null for symmetric weights: 0 if signed, else 8 or 128. `columns`: fewer than blocks * block_size if the
  // last block of each row is only partly used.
  BlockWeights(const Tensor& codes, const Tensor& scales, const Tensor& zero_points = {},
               std::optional<int64_t> columns = {});

  int64_t rows() const { return codes_.shape()[0]; }
  int64_t columns() const { return columns_; }
  int64_t blocks() const { return codes_.shape()[1]; }  // in a row
  int64_t block_size() const { return codes_.shape()[2]; }
  int bits() const { return is_four_bit(codes_.dtype()) ? 4 : 8; }
  int middle_code() const { return 1 << (bits() - 1); }
  bool is_symmetric() const { return !zero_points_; }
  bool is_padded() const { return columns_ != blocks() * block_size(); }

  const Tensor& codes() const { return codes_; }    // uint4 or uint8
  const Tensor& scales() const { return scales_; }  // float16 or float32
  // Null if each is middle_code(). Else uint8 if each is a code, else float32.
  const Tensor& zero_points() const { return zero_points_; }
  Tensor signed_codes() const;       // code - middle_code(), as int4 or int8; deferred
  Tensor float_zero_points() const;  // float32, also if symmetric

  Tensor real() const;                          // float32[rows, columns]
  Tensor real_rows(const Ints& indices) const;  // float32[indices, columns]; reads only those rows

  // The same values in blocks of another size, which must divide block_size() unless a row is one block. Scales and
  // zero points are repeated, and the last block is padded as needed.
  BlockWeights with_block_size(int64_t size) const;

  bool operator==(const BlockWeights& other) const;

 private:
  Tensor codes_;
  Tensor scales_;
  Tensor zero_points_;
  int64_t columns_ = 0;
};

std::string to_string(const BlockWeights& weights);  // "uint4[1536,576] in blocks of 32"

}  // namespace opfit

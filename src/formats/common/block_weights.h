#pragma once

#include "formats/common/lower.h"
#include "ops/block_quantized.h"

// What the formats share in reading and writing block-quantized weights.
namespace opfit {

// A tensor of codes with a scale, and perhaps a zero point, for each `block_size` elements along `axis`. The scales and
// zero points have the shape of the codes, except along that axis. Without zero points, the codes are symmetric, as for
// BlockWeights.
struct BlockedTensor {
  Tensor codes;
  Tensor scales;
  Tensor zero_points;
  int axis = 0;
  int64_t block_size = 0;
};

// Its real values, as float32: a DequantizeBlocks, reshaped and transposed as needed.
Value dequantized_blocks(Builder& b, const BlockedTensor& tensor, InputRounding rounding = InputRounding::none);

// A constant that holds codes, scales or zero points. After lowering, equal ones are stored once.
Value block_constant(Builder& b, const Tensor& tensor);
bool is_block_constant(Value x);

// The weights with their padding as further columns, and a product's input with zeros for those columns.
BlockWeights with_padding_as_columns(const BlockWeights& weights);
Value padded_to_whole_blocks(Builder& b, Value x, const BlockWeights& weights);

// Indices of rows, with the negative ones counted from the start instead.
Value from_the_start(Builder& b, Value indices, const BlockWeights& table);

// The real weights, computed from `codes`: float32[rows, blocks, block_size], each `shift` less than the unsigned code.
Value scaled_codes(Builder& b, Value codes, int shift, const BlockWeights& weights);

// A format's own patterns, followed by the last resorts: the weights are dequantized on each run, from codes of a byte
// each.
std::vector<LoweringPattern> with_plain_block_patterns(std::vector<LoweringPattern> patterns);

}  // namespace opfit

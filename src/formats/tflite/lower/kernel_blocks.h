#pragma once

#include "graph/block_weights.h"

// XNNPACK's blockwise kernel takes 4-bit codes without zero points, and positive float16 scales, of which it keeps 8
// significant bits. These functions write other weights as sums of such ones, without changing a code's value.
// Weights with one block a row go to its per-channel kernels, which take 8-bit codes and float32 scales too.
namespace opfit::tflite::patterns {

bool suits_kernel(const BlockWeights& weights);

// The same values. A block with a negative scale is mirrored, which moves its zero point.
BlockWeights with_positive_scales(const BlockWeights& weights);

// 8-bit codes in blocks are 16 times their high halves plus their low halves. Only each term's codes count.
struct CodeTerm {
  BlockWeights weights;
  double factor = 1;
};
std::vector<CodeTerm> code_terms(const BlockWeights& weights);

// The scales as one term, or if they must be exact, perhaps as two, which together have 16 significant bits.
struct ScaleTerm {
  Tensor scales;  // float16
  double factor = 1;
};
std::vector<ScaleTerm> scale_terms(const Tensor& scales, bool is_exact);

// For each block, what its weights lack if the signed codes of code_terms are only scaled. Null if all lack nothing.
// It is float16 unless it must be exact.
Tensor block_offsets(const BlockWeights& weights, bool is_exact);

}  // namespace opfit::tflite::patterns

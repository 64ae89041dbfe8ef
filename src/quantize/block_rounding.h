#pragma once

#include "graph/block_weights.h"
#include "quantize/error_feedback.h"
#include "quantize/weight_matrix.h"

// Rounds a matrix of weights to 4 or 8 bits. There is no result if a weight is infinite or NaN.
namespace opfit {

constexpr int64_t kBlockSize = 32;  // the one size that every runtime has a fast kernel for

// What is known of the values that a matrix is multiplied by.
struct InputModel {
  std::vector<float> mean_squares;      // for each column, up to a common factor; empty if all count alike
  std::vector<ErrorFeedback> feedback;  // for successive stretches of the columns; empty without calibration
};

struct FourBitMatrix {
  BlockWeights weights;
  double noise;  // the power of the error in the product, as a share of the product's
};

// Searches each block for the scale, and the zero point if wanted, that leave the least error in the product. The
// columns must be a multiple of kBlockSize.
std::optional<FourBitMatrix> round_to_four_bits(const WeightMatrix& matrix, const InputModel& inputs,
                                                bool with_zero_points, engine::ThreadPool& threads);

// Symmetric, with one scale for each row.
std::optional<BlockWeights> round_to_eight_bits(const WeightMatrix& matrix, engine::ThreadPool& threads);

}  // namespace opfit

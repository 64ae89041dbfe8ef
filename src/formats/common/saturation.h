#pragma once

#include "graph/tensor.h"

// On x86 CPUs without VNNI, the uint8 x int8 kernels of ONNX Runtime and OpenVINO sum each pair of adjacent products in
// 16 bits, which can saturate and give a wrong result.
namespace opfit {

// The largest safe magnitude of the sum of two adjacent weights: 255 * 128 still fits in int16.
constexpr int kLargestSafePair = 128;

// Whether some input makes these int8 weights saturate. Their layout is [outputs, kernel axes..., input channels].
bool can_saturate(const Tensor& weights);
// The same for a convolution's [outputs, input channels / groups, kernel axes...].
bool can_saturate_in_conv(const Tensor& weights, int64_t groups);
// The same for a matrix product's [..., K, N] or, if they are transposed, [..., N, K].
bool can_saturate_in_product(const Tensor& weights, bool is_transposed);

}  // namespace opfit

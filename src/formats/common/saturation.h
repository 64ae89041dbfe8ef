#pragma once

#include "graph/tensor.h"

// On x86 CPUs without VNNI, the uint8 by int8 kernels of ONNX Runtime and OpenVINO add each two neighbouring products
// in 16 bits, and saturate there.
namespace opfit {

// The most that two neighbouring weights may add up to: 255 * 128 still fits 16 bits.
constexpr int kLargestSafePair = 128;

// Whether some input makes these int8 weights saturate. They are [outputs, taps..., input channels].
bool can_saturate(const Tensor& weights);
// The same for a convolution's [outputs, input channels / groups, taps...].
bool can_saturate_in_conv(const Tensor& weights, int64_t groups);
// The same for a matrix product's [..., K, N] or, if they are transposed, [..., N, K].
bool can_saturate_in_product(const Tensor& weights, bool is_transposed);

}  // namespace opfit

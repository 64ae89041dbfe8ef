#pragma once

#include <string_view>

// The missing kernels and bugs that this exporter can work around. A target says which its runtime has; see
// LowerOptions::has_gap. targets/onnx.yaml lists and explains them all.
namespace opfit::onnx::gap {

constexpr std::string_view kKernelTypes = "kernel-types";
constexpr std::string_view kAutoPad = "auto-pad";
constexpr std::string_view kPoolRank = "pool-rank";
constexpr std::string_view kQuantizedDilatedPool = "quantized-dilated-pool";
constexpr std::string_view kLrnSettings = "lrn-settings";
constexpr std::string_view kSamplingRank = "sampling-rank";
constexpr std::string_view kResizeAfterTranspose = "resize-after-transpose";
constexpr std::string_view kRoiAlignOpset = "roi-align-opset";
constexpr std::string_view kPadBeforeMaxPool = "pad-before-max-pool";
constexpr std::string_view kInt64Mod = "int64-mod";
constexpr std::string_view kSignedConvInteger = "signed-conv-integer";
constexpr std::string_view kUnscaledDequantize = "unscaled-dequantize";
constexpr std::string_view kInt8Movement = "int8-movement";
constexpr std::string_view kSharedInt8Weights = "shared-int8-weights";
constexpr std::string_view kSharedZeroPoints = "shared-zero-points";

}  // namespace opfit::onnx::gap

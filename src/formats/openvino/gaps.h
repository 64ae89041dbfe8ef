#pragma once

#include <string_view>

// The missing kernels and bugs that this exporter can work around. A target says which its runtime has; see
// LowerOptions::has_gap. targets/openvino.yaml lists and explains them all.
namespace opfit::openvino::gap {

constexpr std::string_view kWideIntegers = "wide-integers";
constexpr std::string_view kIntegerDivision = "integer-division";
constexpr std::string_view kPointwiseStride = "pointwise-stride";
constexpr std::string_view kSingleWindowStride = "single-window-stride";
constexpr std::string_view kSharedSquareWeights = "shared-square-weights";
constexpr std::string_view kTransposedConvZeroPoint = "transposed-conv-zero-point";
constexpr std::string_view kPadBeforeAveragePool = "pad-before-average-pool";
constexpr std::string_view kChannelShuffle = "channel-shuffle";
constexpr std::string_view kSliceBeforeGatherElements = "slice-before-gather-elements";
constexpr std::string_view kUnusedLoopOutputs = "unused-loop-outputs";

}  // namespace opfit::openvino::gap

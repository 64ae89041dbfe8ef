#pragma once

#include <string_view>

// The missing kernels and bugs that this exporter can work around. A target says which its runtime has; see
// LowerOptions::has_gap. targets/tflite.yaml lists and explains them all.
namespace opfit::tflite::gap {

constexpr std::string_view kEmptyReshape = "empty-reshape";
constexpr std::string_view kUntakenBranch = "untaken-branch";

}  // namespace opfit::tflite::gap

#pragma once

#include <cstdint>

// Bounds on what a file may ask for. Each is well above what real models need.
namespace opfit::limits {

constexpr int kRank = 32;
constexpr int kNesting = 32;  // subgraphs and local functions
constexpr int64_t kNodes = 2'000'000;
constexpr int64_t kTensorBytes = int64_t{1} << 34;
constexpr int64_t kFoldedGrowthBytes = int64_t{1} << 22;  // how much larger than its inputs a folded constant may be
constexpr int64_t kUnrolledSteps = 4096;

}  // namespace opfit::limits

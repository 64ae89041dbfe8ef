#pragma once

#include <limits>

#include "engine/threads.h"
#include "graph/tensor.h"

// The GEMM behind MatMul and dense and sparse convolution. It is indirect: the left matrix is never stored (there is no
// im2col). Each of its rows is made of `taps` runs of memory, found through a table of pointers.
namespace opfit::engine {

struct Simd;

// The right matrix, [depth, columns], packed for this CPU into panels: groups of Simd::panel_width columns.
class PackedWeights {
 public:
  // Element (k, n) is the float32 at index k * depth_stride + n * column_stride of `elements`, which need not be
  // aligned. Depth runs over the taps, and within each tap over its channels.
  PackedWeights(const void* elements, int64_t depth, int64_t columns, int64_t depth_stride, int64_t column_stride);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  const Simd& simd() const { return *simd_; }
  const float* panel_at(int64_t column) const { return data_ + column * depth_; }

 private:
  const Simd* simd_;
  int64_t depth_, columns_;
  Tensor panels_;
  const float* data_;
};

// The left matrix.
struct IndirectRows {
  int64_t count = 0;
  int64_t taps = 1;  // each has depth / taps channels
  // Fills table[(row - first) * taps + tap] for the rows in [first, end), from any thread. Null stands for zeros.
  std::function<void(int64_t first, int64_t end, const float** table)> locate;

  static IndirectRows of_matrix(const float* x, int64_t count, int64_t pitch);
};

// Fused ops that are applied to the sums before they are stored: clip(sum + bias + residual).
struct Epilogue {
  const float* bias = nullptr;      // one for each column
  const float* residual = nullptr;  // laid out as the result is; may be the result itself
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  bool clips() const { return low != Epilogue().low || high != Epilogue().high; }
};

// Writes rows.count rows of weights.columns() sums, `pitch` apart. They do not depend on the number of threads.
void multiply(const IndirectRows& rows, const PackedWeights& weights, const Epilogue& epilogue, float* result,
              int64_t pitch, ThreadPool& threads);

}  // namespace opfit::engine

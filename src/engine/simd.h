#pragma once

#include "engine/gemm.h"
#include "ops/elementwise.h"

// The innermost loops, compiled once for each instruction set.
namespace opfit::engine {

constexpr int kTileRows = 6;

// A part of a matrix product, as in gemm.h.
struct ProductBlock {
  const float* const* table;
  const float* zeros;  // one for each channel
  int64_t rows;
  int64_t rows_at_once;  // how many meet one panel before the next is taken
  int64_t taps, channels;
  const float* panels;
  int64_t columns;
  Epilogue epilogue;
  float* result;
  int64_t pitch;
};

// Some output rows of a sparse convolution.
struct SparseBlock {
  static constexpr int64_t kMostRows = 512;

  const int32_t* rulebook;  // [rows, taps]
  int64_t rows, taps;
  const float* features;
  int64_t channels;
  const float* panels;
  int64_t columns;
  float* sums;        // zeros for one more row than there are, with the columns rounded up to whole panels
  Epilogue epilogue;  // with a bias
  float* result;
};

// How a window moves along the last spatial axis.
struct Sweep {
  int64_t size, places, kernel, stride, dilation, before;
};

// One line of the result of an op that works on each channel alone. Channels are last.
struct WindowLine {
  struct Row {
    const float* cells;    // [size, channels]
    const float* weights;  // [kernel, channels]; for a convolution
  };
  std::span<const Row> rows;  // those of the window that are not padding
  Sweep sweep;
  int64_t channels;
  const float* bias;  // may be null
  float* result;
};

// `step` is 1, or 0 for a value that is repeated.
struct Stream {
  const float* data;
  int64_t step;
};

struct Simd {
  using Map = void (*)(const Unary& op, const float* x, float* y, int64_t count);
  using Zip = void (*)(Stream a, Stream b, float* y, int64_t count);
  using Slide = void (*)(const WindowLine& line);

  int64_t panel_width;
  void (*multiply)(const ProductBlock& block);
  void (*convolve_sparse)(const SparseBlock& block);
  Slide depthwise, max_pool, average_pool;
  // Null for a function with no vector form. In all that follow, the result may be one of the inputs.
  Map (*unary)(UnaryFn fn);
  Zip (*binary)(BinaryFn fn);
  void (*clip)(const float* x, float* y, int64_t count, float low, float high);
  float (*sum)(const float* x, int64_t count);
  void (*softmax)(const float* x, float* y, int64_t count);
  void (*standardize)(const float* x, float* y, int64_t count, float epsilon);
};

const Simd& simd();  // the best that this CPU runs

}  // namespace opfit::engine

#pragma once

#include "engine/gemm.h"
#include "ops/elementwise.h"

// The innermost loops, compiled once for each instruction set.
namespace opfit::engine {

constexpr int64_t kMostLanes = 16;  // floats in the widest vector
constexpr int kTileRows = 6;
constexpr int kStripPanels = 4;  // how many panels a sparse convolution takes at once when it skips zeros

// A part of a matrix product, as in gemm.h.
struct ProductBlock {
  const float* const* table;
  const float* zeros;  // one for each channel
  int64_t rows;
  int64_t rows_at_once;  // how many rows are multiplied by one panel before moving on to the next
  int64_t taps, channels;
  const float* panels;
  int64_t columns;
  Epilogue epilogue;
  float* result;
  int64_t pitch;
};

// The mask of nonzero features has one bit (a "mark") for each channel, set if that channel is not zero.
constexpr int64_t kMarksPerWord = 64;
constexpr int64_t mark_words(int64_t channels) { return (channels + kMarksPerWord - 1) / kMarksPerWord; }

// Some output rows of a sparse convolution.
struct SparseBlock {
  static constexpr int64_t kMostRows = 512;

  const int32_t* rulebook;  // [rows, taps]
  int64_t rows, taps;
  const float* features;
  const uint64_t* nonzeros;  // null: skipping zeros would not pay
  int64_t channels;
  const float* panels;
  int64_t columns;
  // Zeroed accumulators: rows + 1 rows, with the columns rounded up to whole panels.
  float* sums;
  Epilogue epilogue;  // with a bias
  float* result;
};

// How a window moves along the last spatial axis.
struct Sweep {
  int64_t size, places, kernel, stride, dilation, before;
};

// One output line of a depthwise convolution or a pool. Channels are last.
struct WindowLine {
  struct Row {
    const float* cells;    // [size, channels]
    const float* weights;  // [kernel, channels]; for a convolution
  };
  std::span<const Row> rows;  // the window's input rows, without those that are padding
  Sweep sweep;
  int64_t channels;
  const float* bias;  // may be null
  float* result;
};

// One tile of the result of Winograd's convolution, and the 36 products that it is made from.
struct WinogradTile {
  const float* planes;
  int64_t plane_pitch;
  int64_t channels;       // at least kMostLanes
  int64_t rows, columns;  // at most 4
  Epilogue epilogue;      // whose residual is not the result
  float* result;
  int64_t line_pitch;
};

// Running totals, each with one entry for each column. After a NaN, only the sums are defined.
struct ColumnTotals {
  float *lows, *highs, *sums, *squares;
  float usual_low = Epilogue().low;
  float usual_high = Epilogue().high;
  float* unusual = nullptr;  // gets the values beyond those two, and needs room for all values and kMostLanes more
};

// An operand of an elementwise loop. `step` is 1, or 0 to broadcast one value.
struct Stream {
  const float* data;
  int64_t step;
};

// One row of block-quantized weights, whose blocks are whole numbers of vectors. With packed codes, the floats that go
// with it are in another order: first those of the bytes' low halves, then those of their high halves.
struct CodeRow {
  const uint8_t* codes;
  const float* scales;
  const float* zero_points;
  int64_t blocks, block_bytes;
  bool is_packed;
};

struct Simd {
  using Map = void (*)(const Unary& op, const float* x, float* y, int64_t count);
  using Zip = void (*)(Stream a, Stream b, float* y, int64_t count);
  using Slide = void (*)(const WindowLine& line);

  int64_t lanes;  // floats in a vector
  int64_t panel_width;
  void (*multiply)(const ProductBlock& block);
  float (*dot_codes)(const CodeRow& row, const float* x);
  void (*dequantize_codes)(const CodeRow& row, float* weights);
  int64_t (*mark_nonzeros)(const float* features, int64_t rows, int64_t channels, uint64_t* marks);  // and counts them
  void (*convolve_sparse)(const SparseBlock& block);
  Slide depthwise, max_pool, average_pool;
  // Transforms 6x6 cells, of at least kMostLanes channels, into one row of each of 36 planes.
  void (*winograd_input)(const float* const* cells, int64_t channels, float* planes, int64_t plane_pitch);
  void (*winograd_output)(const WinogradTile& tile);
  int64_t (*total_columns)(const float* x, int64_t rows, int64_t width, ColumnTotals totals);  // counts the unusual
  // Copies the values from `low` to `high` that are not zero, and counts them. `to` needs kMostLanes of spare room.
  int64_t (*copy_within)(const float* x, int64_t count, float low, float high, float* to);
  void (*add_multiple)(const float* x, float factor, int64_t count, float* sums);  // the same bits on every CPU
  // Null for a function with no vector form. In all that follow, the result may be one of the inputs.
  Map (*unary)(UnaryFn fn);
  Zip (*binary)(BinaryFn fn);
  void (*clip)(const float* x, float* y, int64_t count, float low, float high);
  float (*sum)(const float* x, int64_t count);
  void (*softmax)(const float* x, float* y, int64_t count);
  void (*standardize)(const float* x, float* y, int64_t count, float epsilon);
};

const Simd& simd();  // the loops for the best instruction set that this CPU has

}  // namespace opfit::engine

#include "engine/gemm.h"

#include <algorithm>
#include <cstring>

#include "engine/simd.h"

namespace opfit::engine {
namespace {

// In floats. Weights up to this size stay in the cache, whatever the order of the tiles.
constexpr int64_t kCachedWeights = int64_t{1} << 15;
// In floats. With larger weights, how much of the cache holds the rows that are multiplied by each panel in turn.
constexpr int64_t kCachedRows = int64_t{1} << 16;

int64_t pieces_of(int64_t count, int64_t piece) { return (count + piece - 1) / piece; }

// The size, a multiple of `unit`, that cuts `count` into about `pieces` equal pieces.
int64_t even_share(int64_t count, int64_t pieces, int64_t unit) { return pieces_of(count, pieces * unit) * unit; }

}  // namespace

PackedWeights::PackedWeights(const void* elements, int64_t depth, int64_t columns, int64_t depth_stride,
                             int64_t column_stride)
    : simd_(&engine::simd()), depth_(depth), columns_(columns) {
  const int64_t width = simd_->panel_width;
  panels_ = Tensor::uninitialized(DType::float32, {pieces_of(columns, width), depth, width});
  float* to = panels_.writable<float>().data();
  data_ = to;
  for (int64_t first = 0; first < columns; first += width) {
    const int64_t used = std::min(width, columns - first);
    for (int64_t k = 0; k < depth; ++k, to += width) {
      const char* from =
          static_cast<const char*>(elements) + (k * depth_stride + first * column_stride) * sizeof(float);
      if (column_stride == 1) {
        std::memcpy(to, from, used * sizeof(float));
      } else {
        for (int64_t n = 0; n < used; ++n) std::memcpy(to + n, from + n * column_stride * sizeof(float), sizeof(float));
      }
      std::fill(to + used, to + width, 0.0F);
    }
  }
}

IndirectRows IndirectRows::of_matrix(const float* x, int64_t count, int64_t pitch) {
  return {count, 1, [x, pitch](int64_t first, int64_t end, const float** table) {
            for (int64_t row = first; row < end; ++row) *table++ = x + row * pitch;
          }};
}

void multiply(const IndirectRows& rows, const PackedWeights& weights, const Epilogue& epilogue, float* result,
              int64_t pitch, ThreadPool& threads) {
  const int64_t columns = weights.columns();
  if (rows.count == 0 || columns == 0) return;
  const int64_t channels = weights.depth() / rows.taps;
  const bool is_cached = weights.depth() * columns <= kCachedWeights;
  const int64_t most_rows =
      std::clamp<int64_t>(kCachedRows / (channels * std::min<int64_t>(rows.taps, 2) + 1), 60, 240);
  const int64_t height = even_share(rows.count, pieces_of(rows.count, most_rows), kTileRows);
  const int64_t bands = pieces_of(rows.count, height);
  const int64_t wanted_strips = is_cached || threads.size() == 1 ? 1 : pieces_of(int64_t{4} * threads.size(), bands);
  const int64_t width = even_share(columns, wanted_strips, 2 * weights.simd().panel_width);
  const int64_t strips = pieces_of(columns, width);

  threads.for_each(bands * strips, grain_for(height * width * weights.depth() / 32), [&](int64_t first, int64_t end) {
    std::vector<const float*> table(height * rows.taps);
    const std::vector<float> zeros(channels);
    for (int64_t block = first; block < end; ++block) {
      const int64_t top = block / strips * height;
      const int64_t left = block % strips * width;
      const int64_t bottom = std::min(top + height, rows.count);
      rows.locate(top, bottom, table.data());
      Epilogue own = epilogue;
      if (own.bias != nullptr) own.bias += left;
      if (own.residual != nullptr) own.residual += top * pitch + left;
      weights.simd().multiply({.table = table.data(),
                               .zeros = zeros.data(),
                               .rows = bottom - top,
                               .rows_at_once = is_cached ? kTileRows : height,
                               .taps = rows.taps,
                               .channels = channels,
                               .panels = weights.panel_at(left),
                               .columns = std::min(width, columns - left),
                               .epilogue = own,
                               .result = result + top * pitch + left,
                               .pitch = pitch});
    }
  });
}

}  // namespace opfit::engine

#include "quantize/weight_matrix.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

namespace opfit {
namespace {

// Weights in a mapped file need not be aligned.
float float_at(Bytes bytes, int64_t index) {
  float value = 0;
  std::memcpy(&value, bytes.data() + index * sizeof(float), sizeof(float));
  return value;
}

void load_tile(const WeightMatrix& matrix, Bytes bytes, int64_t first, RowTile& tile) {
  const int64_t rows = matrix.rows();
  const int64_t columns = matrix.columns();
  tile.first = first;
  tile.rows = static_cast<int>(std::min<int64_t>(kLanes, rows - first));
  tile.columns.assign(columns, {});
  for (int64_t column = 0; column < columns; ++column) {
    Lanes& lanes = tile.columns[column];
    if (matrix.is_transposed) {
      std::memcpy(lanes.data(), bytes.data() + (column * rows + first) * sizeof(float), tile.rows * sizeof(float));
    } else {
      for (int lane = 0; lane < tile.rows; ++lane) lanes[lane] = float_at(bytes, (first + lane) * columns + column);
    }
  }
}

bool is_finite(const RowTile& tile) {
  int faults = 0;
  for (const Lanes& weights : tile.columns) {
    for (const float weight : weights) faults |= static_cast<int>(!std::isfinite(weight));
  }
  return faults == 0;
}

}  // namespace

bool WeightMatrix::for_each_tile(engine::ThreadPool& threads, const std::function<void(const RowTile&)>& visit) const {
  std::atomic<bool> is_all_finite = true;
  stored.stream([&](Bytes bytes) {
    threads.for_each((rows() + kLanes - 1) / kLanes, 1, [&](int64_t first, int64_t end) {
      RowTile tile;
      for (int64_t index = first; index < end; ++index) {
        load_tile(*this, bytes, index * kLanes, tile);
        if (is_finite(tile)) {
          visit(tile);
        } else {
          is_all_finite = false;
        }
      }
    });
  });
  return is_all_finite;
}

size_t WeightMatrix::fingerprint() const {
  size_t hash = rows();
  stored.stream([&](Bytes bytes) {
    // The diagonal is in the same place whichever way the matrix is stored.
    for (int64_t i = 0; i < std::min<int64_t>({rows(), columns(), kLanes}); ++i) {
      hash = hash * 31 + std::hash<float>()(float_at(bytes, i * stored.shape()[1] + i));
    }
  });
  return hash;
}

bool WeightMatrix::operator==(const WeightMatrix& other) const {
  if (rows() != other.rows() || columns() != other.columns()) return false;
  if (is_transposed == other.is_transposed && stored.shares_elements_with(other.stored)) return true;
  bool is_equal = true;
  stored.stream([&](Bytes mine) {
    other.stored.stream([&](Bytes theirs) {
      RowTile left;
      RowTile right;
      for (int64_t first = 0; is_equal && first < rows(); first += kLanes) {
        load_tile(*this, mine, first, left);
        load_tile(other, theirs, first, right);
        is_equal = left.columns == right.columns;
      }
    });
  });
  return is_equal;
}

}  // namespace opfit

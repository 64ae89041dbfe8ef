#pragma once

#include <array>

#include "engine/threads.h"
#include "graph/tensor.h"

namespace opfit {

// One value for each of a few neighbouring rows. Loops over these vectorize, and give the same bits on every CPU.
constexpr int kLanes = 16;
using Lanes = std::array<float, kLanes>;

// Neighbouring rows of a matrix, column by column. Lanes from `rows` on are zero.
struct RowTile {
  int64_t first = 0;
  int rows = 0;
  std::vector<Lanes> columns;
};

// The float32 weights of a dense layer, one row for each output, or an embedding table. It is read a few rows at a
// time, so it is never copied or transposed as a whole.
struct WeightMatrix {
  Tensor stored;
  bool is_transposed = false;  // stored as [columns, rows]

  int64_t rows() const { return stored.shape()[is_transposed ? 1 : 0]; }
  int64_t columns() const { return stored.shape()[is_transposed ? 0 : 1]; }

  // Returns false if a weight is infinite or NaN. The tiles that have one are not visited.
  bool for_each_tile(engine::ThreadPool& threads, const std::function<void(const RowTile&)>& visit) const;

  size_t fingerprint() const;                        // the same for equal matrices
  bool operator==(const WeightMatrix& other) const;  // however each is stored
};

}  // namespace opfit

#include "quantize/block_rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "quantize/nearest.h"

namespace opfit {
namespace {

constexpr float kTopCode = 15;
constexpr float kMiddleCode = 8;
constexpr float kSmallestScale = 0x1p-24F;  // float16's

// The ranges that are tried, as shares of the one that just covers a block. Narrower ones clip the largest weights, and
// round the others more finely.
constexpr std::array kSharesWithZeroPoint{1.0F, 0.95F, 0.9F, 0.83F};
constexpr std::array kSharesWithout{1.04F, 0.98F, 0.92F, 0.85F};

using Block = std::span<const Lanes, kBlockSize>;

// Scales are stored as float16, and XNNPACK narrows them to bfloat16. This is the nearest number that both hold.
float storable(float scale) {
  constexpr float kLargest = 65280;
  const uint32_t bits = std::bit_cast<uint32_t>(std::clamp(scale, kSmallestScale, kLargest));
  const auto narrowed = std::bit_cast<float>((bits + 0x8000U) & 0xFFFF0000U);
  return narrowed < 0x1p-14F ? std::round(narrowed / kSmallestScale) * kSmallestScale : narrowed;
}

// The sixteen levels of one block in each row of a tile.
struct Grids {
  Lanes scales{};
  Lanes zero_points{};
};

Grids covering_grids(const Lanes& low, const Lanes& high, float share, bool with_zero_points) {
  Grids grids;
  for (int lane = 0; lane < kLanes; ++lane) {
    // The outermost levels may lie a little inside the extremes, which are then still within half a step.
    const float symmetric = std::max(high[lane] / 7.2F, low[lane] / -8.2F);
    const float step = with_zero_points ? (high[lane] - low[lane]) / kTopCode : symmetric;
    const float scale = std::max(step * share, kSmallestScale);
    const float centred = nearest_within((kTopCode - (high[lane] + low[lane]) / scale) / 2, 0, kTopCode);
    grids.scales[lane] = scale;
    grids.zero_points[lane] = with_zero_points ? centred : kMiddleCode;
  }
  return grids;
}

// Keeps the codes that the grids give, and moves each scale to its least-squares value for them. Returns the part of
// each block's weighted power that the rounded block then explains; the rest is error.
Lanes refit(Grids& grids, Block block, const float* importance) {
  Lanes inverse, lowest, highest;
  for (int lane = 0; lane < kLanes; ++lane) {
    inverse[lane] = 1 / grids.scales[lane];
    lowest[lane] = -grids.zero_points[lane];
    highest[lane] = kTopCode - grids.zero_points[lane];
  }
  Lanes overlap{}, power{};
  for (int64_t i = 0; i < kBlockSize; ++i) {
    const Lanes& weights = block[i];
    const float weight_of_error = importance[i];
    for (int lane = 0; lane < kLanes; ++lane) {
      const float steps = nearest_within(weights[lane] * inverse[lane], lowest[lane], highest[lane]);
      overlap[lane] += weight_of_error * steps * weights[lane];
      power[lane] += weight_of_error * steps * steps;
    }
  }
  Lanes explained;
  for (int lane = 0; lane < kLanes; ++lane) {
    grids.scales[lane] = overlap[lane] / (power[lane] + 1e-20F);
    explained[lane] = grids.scales[lane] * overlap[lane];
  }
  return explained;
}

Grids best_grids(Block block, const float* importance, bool with_zero_points) {
  Lanes low{}, high{};
  for (const Lanes& weights : block) {
    for (int lane = 0; lane < kLanes; ++lane) {
      low[lane] = weights[lane] < low[lane] ? weights[lane] : low[lane];
      high[lane] = weights[lane] > high[lane] ? weights[lane] : high[lane];
    }
  }
  Grids best;
  Lanes most;
  most.fill(-1);
  for (const float share : with_zero_points ? kSharesWithZeroPoint : kSharesWithout) {
    Grids grids = covering_grids(low, high, share, with_zero_points);
    const Lanes explained = refit(grids, block, importance);
    for (int lane = 0; lane < kLanes; ++lane) {
      if (explained[lane] <= most[lane]) continue;
      most[lane] = explained[lane];
      best.scales[lane] = grids.scales[lane];
      best.zero_points[lane] = grids.zero_points[lane];
    }
  }
  for (float& scale : best.scales) scale = storable(std::isnan(scale) ? 0 : scale);
  return best;
}

// Mean squares with a mean of 1. None is near zero, since an input that was quiet so far may not stay so.
std::vector<float> importance_of(std::vector<float> squares, int64_t columns) {
  constexpr float kFloor = 0.01F;
  const double mean = std::accumulate(squares.begin(), squares.end(), 0.0) / static_cast<double>(columns);
  if (!std::isnormal(mean)) return std::vector<float>(columns, 1);
  for (float& square : squares) square = static_cast<float>(square / mean) + kFloor;
  return squares;
}

// The codes of a tile, column by column, and the error that they leave.
struct TileCodes {
  std::vector<Lanes> codes;
  double signal = 0;
  double noise = 0;
};

TileCodes nearest_codes(const RowTile& tile, const std::vector<Grids>& grids, const std::vector<float>& importance) {
  TileCodes result{.codes = std::vector<Lanes>(tile.columns.size())};
  for (size_t block = 0; block < grids.size(); ++block) {
    const auto [scales, zero_points] = grids[block];
    Lanes inverse, signal{}, noise{};
    for (int lane = 0; lane < kLanes; ++lane) inverse[lane] = 1 / scales[lane];
    for (size_t column = block * kBlockSize; column < (block + 1) * kBlockSize; ++column) {
      const Lanes weights = tile.columns[column];
      const float weight_of_error = importance[column];
      Lanes codes;
      for (int lane = 0; lane < kLanes; ++lane) {
        codes[lane] = nearest_within(weights[lane] * inverse[lane] + zero_points[lane], 0, kTopCode);
        const float error = weights[lane] - (codes[lane] - zero_points[lane]) * scales[lane];
        signal[lane] += weight_of_error * weights[lane] * weights[lane];
        noise[lane] += weight_of_error * error * error;
      }
      result.codes[column] = codes;
    }
    result.signal = std::accumulate(signal.begin(), signal.end(), result.signal);
    result.noise = std::accumulate(noise.begin(), noise.end(), result.noise);
  }
  return result;
}

// Chooses the codes again, each making up for the errors of those before it.
void compensate(const RowTile& tile, const std::vector<Grids>& grids, const std::vector<ErrorFeedback>& feedback,
                std::vector<Lanes>& codes) {
  std::vector<float> row;
  int64_t first = 0;
  for (const ErrorFeedback& stretch : feedback) {
    row.resize(stretch.size());
    for (int lane = 0; lane < tile.rows; ++lane) {
      for (size_t i = 0; i < row.size(); ++i) row[i] = tile.columns[first + i][lane];
      stretch.round(row, [&](int64_t index, float wanted) {
        const auto& [scales, zero_points] = grids[(first + index) / kBlockSize];
        const float code = nearest_within(wanted / scales[lane] + zero_points[lane], 0, kTopCode);
        codes[first + index][lane] = code;
        return (code - zero_points[lane]) * scales[lane];
      });
    }
    first += stretch.size();
  }
}

// Two codes to a byte, the first in the low half.
void pack(const std::vector<Lanes>& codes, int rows, std::byte* first_row) {
  const size_t length = codes.size() / 2;
  for (size_t i = 0; i < length; ++i) {
    std::array<int, kLanes> pairs;
    for (int lane = 0; lane < kLanes; ++lane) {
      pairs[lane] = static_cast<int>(codes[2 * i][lane] + 16 * codes[2 * i + 1][lane]);
    }
    for (int lane = 0; lane < rows; ++lane) first_row[lane * length + i] = static_cast<std::byte>(pairs[lane]);
  }
}

}  // namespace

std::optional<FourBitMatrix> round_to_four_bits(const WeightMatrix& matrix, const InputModel& inputs,
                                                bool with_zero_points, engine::ThreadPool& threads) {
  const int64_t rows = matrix.rows();
  const int64_t blocks = matrix.columns() / kBlockSize;
  const std::vector<float> importance = importance_of(inputs.mean_squares, matrix.columns());
  Tensor codes = Tensor::uninitialized(DType::uint4, {rows, blocks, kBlockSize});
  std::byte* packed = codes.writable_bytes().data();
  std::vector<float> scales(rows * blocks);
  std::vector<uint8_t> zero_points(rows * blocks);
  // Kept for each tile, so that the sums do not depend on the order in which the threads finish.
  std::vector<double> signals(rows / kLanes + 1);
  std::vector<double> noises(signals.size());

  const bool is_finite = matrix.for_each_tile(threads, [&](const RowTile& tile) {
    std::vector<Grids> grids(blocks);
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t column = block * kBlockSize;
      grids[block] = best_grids(Block(&tile.columns[column], kBlockSize), &importance[column], with_zero_points);
      for (int lane = 0; lane < tile.rows; ++lane) {
        scales[(tile.first + lane) * blocks + block] = grids[block].scales[lane];
        zero_points[(tile.first + lane) * blocks + block] = static_cast<uint8_t>(grids[block].zero_points[lane]);
      }
    }
    TileCodes rounded = nearest_codes(tile, grids, importance);
    compensate(tile, grids, inputs.feedback, rounded.codes);
    pack(rounded.codes, tile.rows, packed + tile.first * matrix.columns() / 2);
    signals[tile.first / kLanes] = rounded.signal;
    noises[tile.first / kLanes] = rounded.noise;
  });
  if (!is_finite) return std::nullopt;

  const double noise = std::accumulate(noises.begin(), noises.end(), 0.0);
  return FourBitMatrix{BlockWeights(codes, Tensor::of({rows, blocks}, scales).cast(DType::float16),
                                    with_zero_points ? Tensor::of({rows, blocks}, zero_points) : Tensor()),
                       noise == 0 ? 0 : noise / std::accumulate(signals.begin(), signals.end(), 0.0)};
}

std::optional<BlockWeights> round_to_eight_bits(const WeightMatrix& matrix, engine::ThreadPool& threads) {
  constexpr float kSteps = 127;
  const int64_t columns = matrix.columns();
  Tensor codes = Tensor::uninitialized(DType::uint8, {matrix.rows(), 1, columns});
  uint8_t* stored = codes.writable<uint8_t>().data();
  std::vector<float> scales(matrix.rows());
  const bool is_finite = matrix.for_each_tile(threads, [&](const RowTile& tile) {
    Lanes steps;
    steps.fill(1e-20F);
    for (const Lanes& weights : tile.columns) {
      for (int lane = 0; lane < kLanes; ++lane) steps[lane] = std::max(steps[lane], std::abs(weights[lane]) / kSteps);
    }
    std::copy_n(steps.begin(), tile.rows, &scales[tile.first]);
    for (int lane = 0; lane < tile.rows; ++lane) {
      uint8_t* row = stored + (tile.first + lane) * columns;
      for (const Lanes& weights : tile.columns) {
        *row++ = static_cast<uint8_t>(nearest_within(weights[lane] / steps[lane], -kSteps, kSteps) + kSteps + 1);
      }
    }
  });
  if (!is_finite) return std::nullopt;
  return BlockWeights(codes, Tensor::of({matrix.rows(), 1}, scales));
}

}  // namespace opfit

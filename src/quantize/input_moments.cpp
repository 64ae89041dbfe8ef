#include "quantize/input_moments.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "engine/gemm.h"
#include "ops/all.h"
#include "ops/window_cells.h"

namespace opfit {
namespace {

constexpr int64_t kSmallBlock = 9;  // up to this size, packing for a matrix product costs more than it saves

// One index from each of at most `most` equal stretches of [0, count).
Ints spread_indices(int64_t count, int64_t most, uint64_t seed) {
  std::mt19937_64 random(seed);
  const int64_t taken = std::min(count, most);
  Ints indices;
  for (int64_t i = 0; i < taken; ++i) {
    const int64_t first = i * count / taken;
    indices.push_back(first + static_cast<int64_t>(random() % ((i + 1) * count / taken - first)));
  }
  return indices;
}

// Adds x' x to `sums`, for `count` rows of `size` values that lie `pitch` apart.
void add_products(const float* x, int64_t count, int64_t size, int64_t pitch, Floats& sums, engine::ThreadPool& pool) {
  if (size <= kSmallBlock) {
    for (int64_t place = 0; place < count; ++place) {
      const float* row = x + place * pitch;
      for (int64_t i = 0; i < size; ++i) {
        for (int64_t j = 0; j < size; ++j) sums[i * size + j] += row[i] * row[j];
      }
    }
    return;
  }
  Floats columns(size * count);
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t i = 0; i < size; ++i) columns[i * count + row] = x[row * pitch + i];
  }
  engine::multiply(engine::IndirectRows::of_matrix(columns.data(), size, count),
                   engine::PackedWeights(x, count, size, pitch, 1), {.residual = sums.data()}, sums.data(), size, pool);
}

}  // namespace

InputMoments::InputMoments(const Node& layer, int64_t block) : layer_(&layer), block_(block) {
  const Ints& shape = layer.input(1).constant().shape();
  if (const auto* conv = layer.as<Conv>()) {
    groups_ = conv->groups;
    for (const int64_t size : inner_sizes(shape)) taps_ *= size;
    width_ = shape.back();
  } else {
    width_ = shape[layer.as<MatMul>()->transpose_b ? 1 : 0];
  }
  const int64_t length = taps_ * width_;
  for (int64_t group = 0; group < groups_; ++group) {
    for (int64_t first = 0; first < length; first += block_) {
      const int64_t size = std::min(block_, length - first);
      blocks_.emplace_back(size * size);
    }
  }
}

Ints InputMoments::offsets_in(const Tensor& input, int64_t most, uint64_t seed) const {
  const int64_t channels = groups_ * width_;
  const auto* conv = layer_->as<Conv>();
  if (conv == nullptr) {
    Ints offsets = spread_indices(input.count() / channels, most, seed);
    for (int64_t& offset : offsets) offset *= channels;
    return offsets;
  }
  const Ints kernel = inner_sizes(layer_->input(1).constant().shape());
  const Ints image = inner_sizes(input.shape());
  // Padding that depends on a dynamic size is not known here. The windows inside the image stand for the others.
  const bool is_fixed = is_known(conv->window.before) && is_known(conv->window.after);
  const Window window = is_fixed ? conv->window : conv->window.unpadded();
  Ints places;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Dim room = window.before[axis] + image[axis] + window.after[axis] - window.span_of(kernel, axis);
    if (room.value() < 0) return {};
    places.push_back(room.value() / window.strides[axis] + 1);
  }
  const WindowCells windows(window, kernel, image, places);
  Ints offsets;
  Ints cells(taps_);
  for (const int64_t row : spread_indices(input.shape()[0] * windows.places(), most, seed)) {
    windows.at(row % windows.places(), cells.data());
    const int64_t first_cell = row / windows.places() * windows.cells();
    for (const int64_t cell : cells) offsets.push_back(cell < 0 ? -1 : (first_cell + cell) * channels);
  }
  return offsets;
}

Floats InputMoments::rows_of(const Tensor& input, int64_t most, uint64_t seed) const {
  const Ints offsets = offsets_in(input, most, seed);
  const float* values = input.values<float>().data();
  Floats rows(groups_ * offsets.size() * width_);
  float* next = rows.data();
  for (int64_t group = 0; group < groups_; ++group) {
    for (const int64_t offset : offsets) {
      if (offset >= 0) std::copy_n(values + offset + group * width_, width_, next);
      next += width_;
    }
  }
  return rows;
}

void InputMoments::add(const Floats& rows) {
  const int64_t length = taps_ * width_;
  const int64_t count = std::ssize(rows) / (groups_ * length);
  if (count == 0) return;
  rows_ += static_cast<double>(count);
  engine::ThreadPool pool(1);
  auto block = blocks_.begin();
  for (int64_t group = 0; group < groups_; ++group) {
    for (int64_t first = 0; first < length; first += block_) {
      add_products(&rows[group * count * length + first], count, std::min(block_, length - first), length, *block++,
                   pool);
    }
  }
}

void InputMoments::add(const std::vector<Floats>& batches) {
  Floats joined;
  for (int64_t group = 0; group < groups_; ++group) {
    for (const Floats& rows : batches) {
      const int64_t size = std::ssize(rows) / groups_;
      joined.insert(joined.end(), rows.begin() + group * size, rows.begin() + (group + 1) * size);
    }
  }
  add(joined);
}

std::vector<ErrorFeedback> InputMoments::feedback(int64_t group) const {
  const int64_t length = taps_ * width_;
  auto block = blocks_.begin() + group * (std::ssize(blocks_) / groups_);
  std::vector<ErrorFeedback> each;
  for (int64_t first = 0; first < length; first += block_) {
    each.emplace_back(*block++, std::min(block_, length - first), rows_);
  }
  return each;
}

Floats InputMoments::mean_squares() const {
  Floats squares;
  for (const Floats& block : blocks_) {
    const auto size = static_cast<size_t>(std::lround(std::sqrt(block.size())));
    for (size_t i = 0; i < size; ++i) squares.push_back(static_cast<float>(block[i * size + i] / std::max(rows_, 1.0)));
  }
  return squares;
}

}  // namespace opfit

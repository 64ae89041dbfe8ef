#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/loops.h"
#include "ops/window_cells.h"
#include "support/error.h"

namespace opfit {
namespace {

using namespace loops;

constexpr double kFarAway = 1e15;  // beyond any tensor, and still an exact integer

double filter_weight(Sampling sampling, double distance, double cubic_a) {
  const double d = std::abs(distance);
  if (sampling == Sampling::linear) return std::max(1 - d, 0.0);
  if (d <= 1) return ((cubic_a + 2) * d - (cubic_a + 3)) * d * d + 1;
  return d < 2 ? cubic_a * (((d - 5) * d + 8) * d - 4) : 0;
}

// Computed in float32, as the runtimes do, because the last bit can decide which cell is nearest.
float source_position(Coordinates coordinates, float cell, float scale, float old_size, float new_size) {
  const float centred = (cell + 0.5F) / scale - 0.5F;
  switch (coordinates) {
    case Coordinates::half_pixel_symmetric:
      return static_cast<float>(old_size / 2 * (1 - new_size / (scale * old_size)) + (cell + 0.5) / scale - 0.5);
    case Coordinates::pytorch_half_pixel:
      return new_size > 1 ? centred : 0;
    case Coordinates::asymmetric:
      return cell / scale;
    case Coordinates::align_corners:
      return new_size > 1 ? cell * (old_size - 1) / (new_size - 1) : 0;
    case Coordinates::tf_half_pixel_for_nn:
      return (cell + 0.5F) / scale;
    default:
      return centred;
  }
}

double rounded(Rounding rounding, double position) {
  if (rounding == Rounding::floor) return std::floor(position);
  if (rounding == Rounding::ceil) return std::ceil(position);
  if (rounding == Rounding::round_prefer_floor) return std::ceil(position - kRoundingHalf);
  return std::floor(position + kRoundingHalf);
}

// Appends the taps of one output cell. `squeeze` is below 1 where antialiasing widens the filter.
void add_filter_taps(const Resize& op, double position, double squeeze, int64_t size, Taps& taps) {
  const int64_t first = static_cast<int64_t>(std::floor(position)) - taps.width / 2 + 1;
  const auto weight_at = [&](int64_t index) {
    if (op.exclude_outside && (index < 0 || index >= size)) return 0.0;
    return filter_weight(op.sampling, (static_cast<double>(index) - position) * squeeze, op.cubic_a);
  };
  double total = 0;
  for (int64_t index = first; index < first + taps.width; ++index) total += weight_at(index);
  for (int64_t index = first; index < first + taps.width; ++index) {
    taps.indices.push_back(std::clamp<int64_t>(index, 0, size - 1));
    taps.weights.push_back(total == 0 ? 0 : static_cast<float>(weight_at(index) / total));
  }
}

template <class T>
Tensor filtered(const Tensor& input, int axis, const Taps& taps) {
  Ints shape = input.shape();
  const int64_t old_size = std::exchange(shape[axis], std::ssize(taps.indices) / taps.width);
  const int64_t outer = count_between(shape, 0, axis);
  const int64_t inner = count_between(shape, axis + 1, input.rank());
  Tensor result = Tensor::zeros(dtype_of<T>(), shape);
  const T* x = input.values<T>().data();
  T* __restrict y = result.writable<T>().data();
  for (int64_t block = 0; block < outer; ++block, x += old_size * inner) {
    for (int64_t cell = 0; cell < shape[axis]; ++cell, y += inner) {
      for (int64_t t = cell * taps.width; t < (cell + 1) * taps.width; ++t) {
        const T weight = taps.weights[t];
        if (weight == 0) continue;
        const T* from = x + taps.indices[t] * inner;
        for (int64_t i = 0; i < inner; ++i) y[i] += weight * from[i];
      }
    }
  }
  return result;
}

// The input cell to read for `index`, which may lie outside the axis; -1 for zero padding.
int64_t cell_at(const GridSample& op, int64_t index, int64_t size) {
  if (index >= 0 && index < size) return index;
  if (op.border == Border::zeros) return -1;
  if (op.border == Border::border || size == 1) return index < 0 ? 0 : size - 1;
  const int64_t period = op.align_corners ? 2 * size - 2 : 2 * size;
  const int64_t phase = (index % period + period) % period;
  return phase < size ? phase : period - phase - (op.align_corners ? 0 : 1);
}

struct Sample {
  int64_t cell;
  double weight;
};

// Extends the interpolation by one axis: combines each sample so far with each of that axis's taps.
void spread(const GridSample& op, double position, int64_t size, const std::vector<Sample>& samples,
            std::vector<Sample>& result) {
  position = std::isnan(position) ? -kFarAway : std::clamp(position, -kFarAway, kFarAway);
  const bool is_nearest = op.sampling == Sampling::nearest;
  const int64_t width = is_nearest ? 1 : op.sampling == Sampling::linear ? 2 : 4;
  const auto base = static_cast<int64_t>(is_nearest ? std::nearbyint(position) : std::floor(position));
  result.clear();
  for (int64_t index = base - (width - 1) / 2; index <= base + width / 2; ++index) {
    const int64_t cell = cell_at(op, index, size);
    if (cell < 0) continue;
    const double weight = is_nearest ? 1 : filter_weight(op.sampling, static_cast<double>(index) - position, -0.75);
    for (const Sample& sample : samples) result.push_back({sample.cell * size + cell, sample.weight * weight});
  }
}

template <class T>
Tensor sampled(const GridSample& op, const Tensor& input, const Tensor& points, const Ints& shape) {
  Tensor result = Tensor::zeros(dtype_of<T>(), shape);
  if (result.count() == 0) return result;
  const Ints sizes = inner_sizes(input.shape());
  const int64_t width = shape.back();
  const int64_t per_image = element_count(inner_sizes(shape));
  const Elements<T> x(input);
  const Elements<T> grid(points);
  const T* coordinate = grid.data();
  T* __restrict y = result.writable<T>().data();
  std::vector<Sample> samples;
  std::vector<Sample> scratch;
  for (int64_t point = 0; point < shape[0] * per_image; ++point, y += width, coordinate += sizes.size()) {
    samples.assign(1, {point / per_image, 1});
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const T shifted = coordinate[sizes.size() - 1 - axis] + 1;  // the grid lists x first
      const auto size = static_cast<T>(sizes[axis]);
      spread(op, op.align_corners ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2, sizes[axis], samples, scratch);
      samples.swap(scratch);
    }
    for (const Sample& sample : samples) {
      const auto weight = static_cast<T>(sample.weight);
      const T* from = x.data() + sample.cell * width;
      for (int64_t c = 0; c < width; ++c) y[c] += weight * from[c];
    }
  }
  return result;
}

}  // namespace

Taps Resize::taps(int spatial_axis, int64_t old_size, int64_t new_size) const {
  Taps result;
  if (new_size == 0) return result;
  require(old_size > 0 && new_size > 0, "an axis of size {} cannot be resized to {}", old_size, new_size);
  const auto old_length = static_cast<float>(old_size);
  const auto new_length = static_cast<float>(new_size);
  const float scale = scales.empty() ? new_length / old_length : scales.at(spatial_axis);
  const double squeeze = antialias ? std::min(scale, 1.0F) : 1;
  const double reach =
      sampling == Sampling::nearest ? 0.5 : std::ceil((sampling == Sampling::linear ? 1 : 2) / squeeze);
  constexpr double kMostTaps = 1 << 27;
  require(2 * reach * new_length <= kMostTaps, "resizing {} cells to {} by {} takes too many weights", old_size,
          new_size, scale);
  result.width = static_cast<int64_t>(2 * reach);

  const auto last = static_cast<double>(old_size - 1);
  for (int64_t cell = 0; cell < new_size; ++cell) {
    double position = static_cast<double>(cell);
    if (scale != 1 || new_size != old_size) {
      position = source_position(coordinates, static_cast<float>(cell), scale, old_length, new_length);
    }
    position = std::isnan(position) ? 0 : std::clamp(position, -kFarAway, kFarAway);
    if (sampling == Sampling::nearest) {
      result.indices.push_back(static_cast<int64_t>(std::clamp(rounded(rounding, position), 0.0, last)));
      result.weights.push_back(1);
    } else {
      add_filter_taps(*this, result.width == 2 ? std::clamp(position, 0.0, last) : position, squeeze, old_size, result);
    }
  }
  return result;
}

Tensor Resize::run(const Tensors& in, const Type& out) const {
  if (Tensor empty = Tensor::uninitialized(out); empty.count() == 0) return empty;
  Tensor y = in[0];
  for (int spatial_axis = static_cast<int>(sizes.size()) - 1; spatial_axis >= 0; --spatial_axis) {
    const int axis = first_spatial_axis(channels_last) + spatial_axis;
    const int64_t size = sizes[spatial_axis].value();
    if (size == y.shape()[axis] && (scales.empty() || scales[spatial_axis] == 1)) continue;
    const Taps along = taps(spatial_axis, y.shape()[axis], size);
    if (sampling == Sampling::nearest) {
      y = take(y, axis, along.indices);
    } else {
      y = out.dtype == DType::float32 ? filtered<float>(y, axis, along) : filtered<double>(y, axis, along);
    }
  }
  return y;
}

Tensor GridSample::run(const Tensors& in, const Type& out) const {
  const Tensor x = with_channels_last(in[0], false);
  const Ints shape = shape_with_channels_last(out, false);
  const bool is_single = out.dtype == DType::float32;
  return in_layout(is_single ? sampled<float>(*this, x, in[1], shape) : sampled<double>(*this, x, in[1], shape), false);
}

}  // namespace opfit

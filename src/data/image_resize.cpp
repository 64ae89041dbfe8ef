#include <algorithm>
#include <array>
#include <cmath>

#include "data/image.h"

namespace opfit {
namespace {

struct Tap {
  int64_t index;
  float weight;
};

double cubic(double distance, double a) {
  const double x = std::abs(distance);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

bool is_pillow(Filter filter) { return filter == Filter::pillow_linear || filter == Filter::pillow_cubic; }

// The source cells that contribute to one cell of the result. OpenCV repeats the edge; Pillow leaves out what is beyond
// it.
std::vector<Tap> taps_of(int64_t cell, int64_t old_size, int64_t new_size, Filter filter) {
  const double ratio = static_cast<double>(old_size) / static_cast<double>(new_size);
  const double start = static_cast<double>(cell) * ratio;
  if (filter == Filter::nearest) return {{std::min(static_cast<int64_t>(start), old_size - 1), 1}};

  const bool is_cubic = filter == Filter::cubic || filter == Filter::pillow_cubic;
  const double stretch = is_pillow(filter) || filter == Filter::area ? std::max(ratio, 1.0) : 1;
  const double centre = start + ratio / 2 - 0.5;
  const double reach = (is_cubic ? 2 : 1) * stretch;
  std::vector<Tap> taps;
  double sum = 0;
  for (double i = std::floor(centre - reach); i <= centre + reach; ++i) {
    const double distance = (i - centre) / stretch;
    double weight =
        is_cubic ? cubic(distance, is_pillow(filter) ? -0.5 : -0.75) : std::max(0.0, 1 - std::abs(distance));
    if (filter == Filter::area) weight = std::max(0.0, std::min(i + 1, start + ratio) - std::max(i, start));
    const auto index = static_cast<int64_t>(i);
    if (weight == 0 || (is_pillow(filter) && (index < 0 || index >= old_size))) continue;
    taps.push_back({std::clamp<int64_t>(index, 0, old_size - 1), static_cast<float>(weight)});
    sum += weight;
  }
  for (Tap& tap : taps) tap.weight = static_cast<float>(tap.weight / sum);
  return taps;
}

// Resizes one row. The channels of a pixel are summed side by side.
template <int kChannels>
void resize_row(const uint16_t* row, const std::vector<std::vector<Tap>>& columns, float* result) {
  for (const std::vector<Tap>& taps : columns) {
    std::array<float, kChannels> sums{};
    for (const Tap& tap : taps) {
#pragma GCC unroll 4
      for (int c = 0; c < kChannels; ++c) sums[c] += tap.weight * static_cast<float>(row[tap.index * kChannels + c]);
    }
#pragma GCC unroll 4
    for (int c = 0; c < kChannels; ++c) *result++ = sums[c];
  }
}

}  // namespace

Image resized(const Image& image, int64_t height, int64_t width, Filter filter) {
  if (height == image.height && width == image.width) return image;
  const int64_t channels = image.channels;
  const int64_t row_size = width * channels;
  const auto round = [highest = image.bits == 8 ? 255.F : 65535.F](float value) {
    const float above = value + 0.5F > 0 ? value + 0.5F : 0;  // unlike std::floor and std::clamp, this vectorizes
    return static_cast<uint16_t>(static_cast<int32_t>(above < highest ? above : highest));
  };
  const auto resize = std::array{resize_row<1>, resize_row<2>, resize_row<3>, resize_row<4>}.at(channels - 1);

  std::vector<std::vector<Tap>> columns;
  for (int64_t x = 0; x < width; ++x) columns.push_back(taps_of(x, image.width, width, filter));
  // A row is resized when it is first needed, since shrinking may skip many.
  std::vector<std::vector<float>> narrowed(image.height);
  const auto narrowed_row = [&](int64_t y) {
    std::vector<float>& row = narrowed[y];
    if (!row.empty()) return row.data();
    row.resize(row_size);
    resize(&image.pixels[y * image.width * channels], columns, row.data());
    if (is_pillow(filter)) std::ranges::transform(row, row.begin(), round);  // Pillow rounds between the two passes
    return row.data();
  };

  Image result{height, width, channels, image.bits, std::vector<uint16_t>(height * row_size)};
  std::vector<float> sums(row_size);
  for (int64_t y = 0; y < height; ++y) {
    std::fill(sums.begin(), sums.end(), 0.F);
    for (const Tap& tap : taps_of(y, image.height, height, filter)) {
      const float* row = narrowed_row(tap.index);
      for (int64_t i = 0; i < row_size; ++i) sums[i] += tap.weight * row[i];
    }
    std::transform(sums.begin(), sums.end(), &result.pixels[y * row_size], round);
  }
  return result;
}

Image window_of(const Image& image, int64_t top, int64_t left, int64_t height, int64_t width, uint8_t fill) {
  const int64_t channels = image.channels;
  Image result{height, width, channels, image.bits, std::vector<uint16_t>(height * width * channels, fill)};
  const int64_t first = std::max<int64_t>(left, 0);
  const int64_t count = std::min(left + width, image.width) - first;
  for (int64_t y = std::max<int64_t>(top, 0); count > 0 && y < std::min(top + height, image.height); ++y) {
    std::copy_n(&image.pixels[(y * image.width + first) * channels], count * channels,
                &result.pixels[((y - top) * width + first - left) * channels]);
  }
  return result;
}

Tensor to_tensor(const Image& image, const Ints& order, const std::vector<float>& mean,
                 const std::vector<float>& scale) {
  Tensor tensor = Tensor::uninitialized(DType::float32, {image.height, image.width, image.channels});
  const std::span<float> values = tensor.writable<float>();
  for (size_t pixel = 0; pixel < values.size(); pixel += image.channels) {
    for (int64_t c = 0; c < image.channels; ++c) {
      values[pixel + c] = (static_cast<float>(image.pixels[pixel + order[c]]) - mean[c]) / scale[c];
    }
  }
  return tensor;
}

}  // namespace opfit

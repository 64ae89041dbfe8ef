#include "verify/layers/similarity.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "data/input.h"
#include "support/error.h"

namespace opfit {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr double kTiny = 1e-30;
constexpr int64_t kSamples = 512;
constexpr size_t kMostAxesPermuted = 5;

double step_of(const Tensor& tensor) {
  const std::vector<float>& scales = tensor.quantization().scales;
  return scales.empty() ? 0 : 1.001 * *std::max_element(scales.begin(), scales.end());
}

bool is_index(const Tensor& tensor) {
  return tensor.dtype() == DType::boolean || (!is_float(tensor.dtype()) && tensor.quantization().empty());
}

double finite_or_zero(float value) { return std::isfinite(value) ? value : 0; }

}  // namespace

Gap gap_between(const Tensor& expected, const Tensor& got, bool by_norm, double floor) {
  if (expected.shape() != got.shape()) {
    return {kInfinite, fmt::format("the shape {} where {} is expected", got.shape(), expected.shape())};
  }
  const Tensor real_expected = expected.real();
  const Tensor real_got = got.real();
  const std::span<const float> want = real_expected.values<float>();
  const std::span<const float> have = real_got.values<float>();
  const bool rounds =
      by_norm && is_index(expected) && byte_size(expected.dtype()) < 4 && expected.dtype() != DType::boolean;
  const double step = rounds ? 1 : std::max(step_of(expected), step_of(got));
  double largest_gap = 0, largest_value = 0, squared_gaps = 0, squared_values = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (!std::isfinite(want[i]) || !std::isfinite(have[i])) {
      if (want[i] == have[i] || (std::isnan(want[i]) && std::isnan(have[i]))) continue;
      return {kInfinite, fmt::format("{:g} where {:g} is expected", have[i], want[i])};
    }
    const double value = std::abs(want[i]);
    const double gap = std::max(std::abs(double{want[i]} - have[i]) - step, 0.0);
    largest_gap = std::max(largest_gap, gap);
    largest_value = std::max(largest_value, value);
    squared_gaps += gap * gap;
    squared_values += value * value;
  }
  if (!by_norm) return {largest_gap / (largest_value + floor + kTiny)};
  const double size = std::sqrt(squared_values) + (floor + step) * std::sqrt(static_cast<double>(want.size()));
  return {std::sqrt(squared_gaps) / (size + kTiny)};
}

double largest_magnitude(const Tensor& tensor) {
  const Tensor real = tensor.real();
  double largest = 0;
  for (const float value : real.values<float>()) largest = std::max(largest, std::abs(finite_or_zero(value)));
  return largest;
}

bool has_infinity(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return false;
  const Tensor wide = tensor.cast(DType::float64);
  return std::ranges::any_of(wide.values<double>(), [](double value) { return std::isinf(value); });
}

Tensor Relayout::apply(const Tensor& tensor) const {
  if (tensor.count() != element_count(view)) return tensor;
  return (perm.is_identity() ? tensor : tensor.reshaped(view).transposed(perm)).reshaped(shape);
}

TensorSummary::TensorSummary(const Tensor& tensor) : shape(tensor.shape()), count(tensor.count()) {
  if (count == 0) return;
  const Tensor real = tensor.real();
  const std::span<const float> values = real.values<float>();
  lowest = highest = finite_or_zero(values[0]);
  for (const float each : values) {
    const double value = finite_or_zero(each);
    mean += value;
    mean_magnitude += std::abs(value);
    root_mean_square += value * value;
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
  }
  mean /= static_cast<double>(count);
  mean_magnitude /= static_cast<double>(count);
  root_mean_square = std::sqrt(root_mean_square / static_cast<double>(count));
  std::mt19937_64 random(count);
  for (int64_t i = 0; i < std::min(count, kSamples); ++i) {
    places.push_back(count <= kSamples ? i : static_cast<int64_t>(random() % count));
    samples.push_back(static_cast<float>(finite_or_zero(values[places.back()])));
  }
}

double statistics_gap(const TensorSummary& a, const TensorSummary& b) {
  const double moments = std::abs(a.mean - b.mean) + std::abs(a.mean_magnitude - b.mean_magnitude) +
                         std::abs(a.root_mean_square - b.root_mean_square);
  const double extremes = std::abs(a.lowest - b.lowest) + std::abs(a.highest - b.highest);
  const double range = std::max({-a.lowest, -b.lowest, a.highest, b.highest, kTiny});
  return moments / std::max({a.root_mean_square, b.root_mean_square, kTiny}) + 0.1 * extremes / range;
}

// A transposition with a reshape after it, or before it.
std::vector<Relayout> possible_layouts(const Ints& from, const Ints& to) {
  const Ints source = without_ones(from);
  const Ints target = without_ones(to);
  std::vector<Relayout> layouts;
  const auto add_each_order = [&](const Ints& sizes, bool of_source) {
    if (sizes.size() > kMostAxesPermuted) return;
    for (Ints axes = axis_range(0, std::ssize(sizes)); std::next_permutation(axes.begin(), axes.end());) {
      const Perm perm(axes);
      layouts.push_back({of_source ? sizes : perm.inverse().apply(sizes), perm, to});
    }
  };
  layouts.push_back({source, Perm::identity(static_cast<int>(source.size())), to});
  add_each_order(source, true);
  std::ranges::stable_partition(layouts, [&](const Relayout& each) { return each.perm.apply(source) == target; });
  if (!std::ranges::is_permutation(source, target)) add_each_order(target, false);
  return layouts;
}

std::pair<Relayout, double> best_layout(const TensorSummary& summary, const Tensor& real) {
  const std::span<const float> values = real.values<float>();
  std::pair<Relayout, double> best{{}, kInfinite};
  for (const Relayout& layout : possible_layouts(summary.shape, real.shape())) {
    const Ints strides = layout.perm.inverse().apply(strides_of(layout.perm.apply(layout.view)));
    const double to_beat = 0.8 * best.second;
    double squared_gaps = 0;
    for (size_t i = 0; i < summary.samples.size() && squared_gaps < to_beat; ++i) {
      int64_t place = 0;
      int64_t rest = summary.places[i];
      for (size_t axis = strides.size(); axis-- > 0; rest /= layout.view[axis]) {
        place += rest % layout.view[axis] * strides[axis];
      }
      const double gap = finite_or_zero(values[place]) - summary.samples[i];
      squared_gaps += gap * gap;
    }
    if (squared_gaps < to_beat) best = {layout, squared_gaps};
  }
  const double samples = std::max<double>(static_cast<double>(summary.samples.size()), 1);
  return {best.first, std::sqrt(best.second / samples) / (summary.root_mean_square + kTiny)};
}

}  // namespace opfit

#include <algorithm>
#include <cmath>

#include "verify/difference.h"

namespace opfit {
namespace {

using Numbers = std::vector<double>;

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr double kFloatLimit = 1e-3;
constexpr double kHalfLimit = 2e-2;
constexpr double kQuantizedLimit = 0.1;
constexpr double kUnequalLimit = 0.02;  // where floats decide an index, near ties go either way
constexpr double kNegligible = 1e-5;    // so that an output of zeros, give or take rounding, can match

Numbers stored(const Tensor& tensor) {
  const Tensor wide = tensor.with_quantization({}).cast(Kind::float64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : kInfinite;
}

double largest_finite(const Numbers& values) {
  double largest = 0;
  for (const double value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

double limit_of(const Tolerance& tolerance) {
  if (tolerance.precision == Precision::full) return tolerance.limit.value_or(kFloatLimit);
  return tolerance.limit.value_or(tolerance.precision == Precision::half ? kHalfLimit : kQuantizedLimit);
}

bool is_index(Kind kind) { return kind == Kind::boolean || (is_integer(kind) && byte_size(kind) >= 4); }

double unequal_share(const Tensor& expected, const Tensor& got) {
  const Ints want = expected.ints();
  const Ints have = got.ints();
  double count = 0;
  for (size_t i = 0; i < want.size(); ++i) count += want[i] != have[i];
  return want.empty() ? 0 : count / static_cast<double>(want.size());
}

// A ranked output, as rows that move together: [1, 100, 4] has rows of 4, and [1, 100] rows of 1.
struct Table {
  Table(const Tensor& expected, const Tensor& got, double limit) : want(stored(expected)), have(stored(got)) {
    Ints shape = expected.shape();
    std::erase(shape, 1);
    width = shape.size() > 1 ? shape.back() : 1;
    rows = expected.count() / std::max<int64_t>(width, 1);
    for (int64_t column = 0; column < width; ++column) {
      Numbers values;
      for (int64_t row = 0; row < rows; ++row) values.push_back(want[row * width + column]);
      const bool is_whole = std::all_of(values.begin(), values.end(), [](double x) { return x == std::floor(x); });
      const bool is_label = is_whole && (is_float(expected.kind()) || is_index(expected.kind()));
      slack.push_back(is_label ? 0 : limit * largest_finite(values) + kNegligible);
    }
  }

  bool agree(int64_t want_row, int64_t have_row, int64_t column) const {
    return distance(want[want_row * width + column], have[have_row * width + column]) <= slack[column];
  }

  // A column that agrees in place, and has neighbours that are all but equal.
  bool has_tied_scores() const {
    for (int64_t column = 0; column < width; ++column) {
      bool agrees = slack[column] > 0;
      bool ties = false;
      for (int64_t row = 0; row < rows && agrees; ++row) {
        const double value = want[row * width + column];
        agrees = agree(row, row, column);
        ties = ties || (row > 0 && value != 0 && distance(value, want[(row - 1) * width + column]) <= slack[column]);
      }
      if (agrees && ties) return true;
    }
    return false;
  }

  double missing_share() const {
    constexpr int64_t kMostRows = 300;
    const int64_t checked = std::min(rows, kMostRows);
    double missing = 0;
    for (int64_t row = 0; row < checked; ++row) {
      bool found = false;
      for (int64_t other = 0; other < rows && !found; ++other) {
        found = true;
        for (int64_t column = 0; column < width && found; ++column) found = agree(row, other, column);
      }
      missing += !found;
    }
    return checked == 0 ? 0 : missing / static_cast<double>(checked);
  }

  Numbers want, have, slack;
  int64_t width = 1;
  int64_t rows = 0;
};

}  // namespace

Difference difference(const Tensor& expected, const Tensor& got, const Tolerance& tolerance) {
  const Kind kind = expected.kind();
  if (expected.shape() != got.shape() || (kind != got.kind() && !(is_float(kind) && is_float(got.kind())))) {
    return {Measure::type, kInfinite, 0, 0, fmt::format("{} where {} is expected", got.type(), expected.type())};
  }
  const Numbers want = stored(expected);
  const Numbers have = stored(got);
  const double step = is_float(kind) ? 0 : 1;
  double largest = 0;
  double squared_error = 0;
  double squared_length = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    const double gap = distance(want[i], have[i]);
    const double beyond_step = std::max(gap - step, 0.0);
    largest = std::max(largest, gap);
    squared_error += beyond_step * beyond_step;
    if (std::isfinite(want[i])) squared_length += want[i] * want[i];
  }

  if (is_index(kind) || (is_integer(kind) && !tolerance.has_real_numbers)) {
    const double limit = tolerance.has_real_numbers ? kUnequalLimit : 0;
    return {Measure::unequal, unequal_share(expected, got), tolerance.limit.value_or(limit), largest};
  }
  const double limit = limit_of(tolerance);
  if (largest <= kNegligible && !tolerance.limit) {
    return {Measure::largest, std::min(limit, largest / (largest_finite(want) + kNegligible)), limit, largest};
  }
  if (tolerance.precision != Precision::full) {
    return {Measure::norm, std::sqrt(squared_error) / (std::sqrt(squared_length) + 1e-6), limit, largest};
  }
  const double error = std::max(largest - step, 0.0);
  return {Measure::largest, error == 0 ? 0 : error / largest_finite(want), limit, largest};
}

std::vector<Difference> differences(const std::vector<OutputSpec>& outputs, const Tensors& expected, const Tensors& got,
                                    const Tolerance& tolerance) {
  std::vector<Difference> found;
  std::vector<size_t> ranked;
  bool ranked_differ = false;
  for (size_t i = 0; i < expected.size(); ++i) {
    found.push_back(difference(expected[i], got.at(i), tolerance));
    if (!outputs.at(i).is_ranked || found[i].measure == Measure::type) continue;
    ranked.push_back(i);
    ranked_differ = ranked_differ || !found[i].is_within();
  }
  if (!ranked_differ) return found;

  const auto table = [&](size_t i) { return Table(expected[i], got[i], limit_of(tolerance)); };
  if (std::none_of(ranked.begin(), ranked.end(), [&](size_t i) { return table(i).has_tied_scores(); })) return found;
  // Rounding also decides which of the weakest rows make the list at all.
  const double limit = tolerance.precision == Precision::full ? 0.1 : 0.7;
  for (const size_t i : ranked) {
    if (!found[i].is_within()) found[i] = {Measure::rows, table(i).missing_share(), limit, found[i].largest};
  }
  return found;
}

bool has_nan(const Tensor& tensor) {
  if (!is_float(tensor.kind())) return false;
  const std::vector<float> values = tensor.floats();
  return std::any_of(values.begin(), values.end(), [](float value) { return std::isnan(value); });
}

}  // namespace opfit

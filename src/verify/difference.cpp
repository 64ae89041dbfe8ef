#include "verify/difference.h"

#include <algorithm>
#include <cmath>

#include "verify/parts.h"

namespace opfit {
namespace {

using Numbers = std::vector<double>;

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr double kFloatLimit = 1e-3;
constexpr double kHalfLimit = 2e-2;
constexpr double kQuantizedLimit = 0.1;
constexpr double kPartLimit = 0.2;
constexpr double kUnequalLimit = 0.02;  // where floats decide an index, near ties go either way
constexpr double kNegligible = 1e-5;    // so that an output of zeros, give or take rounding, can match

Numbers stored(const Tensor& tensor) {
  const Tensor wide = tensor.with_quantization({}).cast(DType::float64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

Numbers steps_from_zero(const Tensor& tensor, const Quantization& quantization) {
  Numbers values = stored(tensor);
  if (quantization.empty() || is_float(tensor.dtype()) || quantization.axis >= tensor.rank()) return values;
  const Ints& zeros = quantization.zero_points;
  const auto run = static_cast<size_t>(quantization.is_per_axis() ? strides_of(tensor.shape())[quantization.axis] : 1);
  for (size_t i = 0; i < values.size(); ++i) values[i] -= static_cast<double>(zeros[i / run % zeros.size()]);
  return values;
}

// The least by which an output's stored values can differ, or 0 for real numbers.
double step_of(DType dtype, const Quantization& quantization) {
  if (!is_float(dtype)) return 1;
  return quantization.empty() ? 0 : quantization.scale();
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

double length_of(const Numbers& values) {
  double squares = 0;
  for (const double value : values) squares += std::isfinite(value) ? value * value : 0;
  return std::sqrt(squares);
}

// A probability of 0 is stored in int8 as -128, and a thousand of those would dwarf a wrong winner. So the length from
// the zero point caps that of the stored values, with room for the rounding that a softmax magnifies.
double size_of(const Numbers& values, const Tensor& tensor, const Quantization& quantization) {
  constexpr double kRoom = 5;
  constexpr double kFewestSteps = 8;
  if (quantization.empty()) return length_of(values);
  if (is_float(tensor.dtype())) return std::max(length_of(values), kRoom * kFewestSteps * quantization.scale());
  return std::min(length_of(values), kRoom * std::max(length_of(steps_from_zero(tensor, quantization)), kFewestSteps));
}

bool is_index(DType dtype) { return dtype == DType::boolean || (is_integer(dtype) && byte_size(dtype) >= 4); }

// A mask or a few classes in a narrow integer, where one step is no rounding but another answer.
bool holds_labels(DType dtype, const Numbers& values, const Tolerance& tolerance) {
  constexpr double kMostLabels = 32;
  return is_integer(dtype) && tolerance.precision != Precision::quantized && largest_finite(values) < kMostLabels;
}

// One output may join unlike things, such as pixels and probabilities. So each slice along each axis is also held to
// its own size, though more loosely, since it may be what is left of larger terms.
std::optional<Difference> wrong_slice(const Numbers& want, const Numbers& have, const Ints& shape, double limit) {
  constexpr double kLooser = 30;
  constexpr int64_t kFewestValues = 16;
  const double rounding = limit / 100 * largest_finite(want);
  const Ints strides = strides_of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 2 || std::ssize(want) / shape[axis] < kFewestValues) continue;
    Numbers sizes(shape[axis]);
    Numbers gaps(shape[axis]);
    for (int64_t i = 0; i < std::ssize(want); ++i) {
      const int64_t index = i / strides[axis] % shape[axis];
      if (std::isfinite(want[i])) sizes[index] = std::max({sizes[index], std::abs(want[i]), std::abs(have[i])});
      gaps[index] = std::max(gaps[index], distance(want[i], have[i]));
    }
    for (int64_t index = 0; index < shape[axis]; ++index) {
      if (gaps[index] <= std::max(kLooser * limit * sizes[index], rounding)) continue;
      return Difference{Measure::largest, gaps[index] / sizes[index], kLooser * limit, gaps[index],
                        fmt::format("at index {} of axis {}", index, axis)};
    }
  }
  return std::nullopt;
}

// The same in low precision, where only the relative L2 error of a part tells a fault from rounding.
std::optional<Difference> wrong_part(const Numbers& want, const Numbers& have, const Tensor& expected,
                                     const OutputSpec& output, const Difference& whole) {
  const bool has_scale = is_integer(expected.dtype()) && output.quantization.scales.size() == 1;
  const double scale = has_scale ? output.quantization.scale() : 1;
  const auto zero = static_cast<double>(has_scale ? output.quantization.zero_point() : 0);
  const auto real = [&](const Numbers& values) {
    std::vector<float> reals;
    for (const double value : values) reals.push_back(static_cast<float>(scale * (value - zero)));
    return reals;
  };
  const double limit = std::max(3 * whole.limit, kPartLimit);
  const double step = scale * step_of(expected.dtype(), output.quantization);
  for (const Part& part : parts_of({{expected.shape(), real(want), real(have)}}, output.has_scores, step)) {
    if (part.error > limit) return Difference{Measure::norm, part.error, limit, whole.largest, part.place};
  }
  return std::nullopt;
}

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
    const Ints shape = without_ones(expected.shape());
    width = shape.size() > 1 ? shape.back() : 1;
    rows = expected.count() / std::max<int64_t>(width, 1);
    for (int64_t column = 0; column < width; ++column) {
      Numbers values;
      for (int64_t row = 0; row < rows; ++row) values.push_back(want[row * width + column]);
      const bool is_whole = std::all_of(values.begin(), values.end(), [](double x) { return x == std::floor(x); });
      const bool is_label = is_whole && (is_float(expected.dtype()) || is_index(expected.dtype()));
      slack.push_back(is_label ? 0 : limit * largest_finite(values) + kNegligible);
    }
  }

  bool agree(int64_t want_row, int64_t have_row, int64_t column) const {
    return distance(want[want_row * width + column], have[have_row * width + column]) <= slack[column];
  }

  bool agree(int64_t want_row, int64_t have_row) const {
    for (int64_t column = 0; column < width; ++column) {
      if (!agree(want_row, have_row, column)) return false;
    }
    return true;
  }

  // A column that agrees in place, and has neighbours that are all but equal.
  std::optional<int64_t> tied_scores() const {
    for (int64_t column = 0; column < width; ++column) {
      bool agrees = slack[column] > 0;
      bool ties = false;
      for (int64_t row = 0; row < rows && agrees; ++row) {
        const double value = want[row * width + column];
        agrees = agree(row, row, column);
        ties = ties || (row > 0 && value != 0 && distance(value, want[(row - 1) * width + column]) <= slack[column]);
      }
      if (agrees && ties) return column;
    }
    return std::nullopt;
  }

  // The rows whose scores are too far above the weakest for rounding to push them off the list.
  Ints strong_rows() const {
    const int64_t column = tied_scores().value();
    double weakest = kInfinite;
    for (int64_t row = 0; row < rows; ++row) weakest = std::min(weakest, want[row * width + column]);
    Ints strong;
    for (int64_t row = 0; row < rows; ++row) {
      if (want[row * width + column] > weakest + 2 * slack[column]) strong.push_back(row);
    }
    return strong;
  }

  Numbers want, have, slack;
  int64_t width = 1;
  int64_t rows = 0;
};

// The share of the wanted rows that have no match in any place, in all of these tables at once. Of a long list, the
// first rows are one sample and rows spread over all of it another, and the worse counts.
double missing_share(const std::vector<const Table*>& tables, const Ints& wanted) {
  constexpr int64_t kMostRows = 300;
  const int64_t rows = tables[0]->rows;
  const int64_t checked = std::min<int64_t>(std::ssize(wanted), kMostRows);
  const auto is_missing = [&](int64_t row) {
    for (int64_t other = 0; other < rows; ++other) {
      if (std::ranges::all_of(tables, [&](const Table* table) { return table->agree(row, other); })) return false;
    }
    return true;
  };
  double among_first = 0;
  double among_spread = 0;
  for (int64_t i = 0; i < checked; ++i) {
    among_first += is_missing(wanted[i]);
    if (std::ssize(wanted) > checked) among_spread += is_missing(wanted[i * std::ssize(wanted) / checked]);
  }
  return checked == 0 ? 0 : std::max(among_first, among_spread) / static_cast<double>(checked);
}

}  // namespace

std::string to_string(Measure measure) {
  constexpr const char* kNames[] = {"largest", "norm", "unequal", "rows", "type", "top", "detections", "levels"};
  return kNames[static_cast<int>(measure)];
}

double limit_of(const Tolerance& tolerance) {
  if (tolerance.precision == Precision::full) return tolerance.limit.value_or(kFloatLimit);
  return tolerance.limit.value_or(tolerance.precision == Precision::half ? kHalfLimit : kQuantizedLimit);
}

template <class Number>
void drop_masked(std::vector<Number>& want, std::vector<Number>& have, double limit) {
  constexpr double kMasked = -9e3;
  double highest_masked = -kInfinite;
  double largest_other = 0;
  for (const double value : want) {
    if (value <= kMasked) highest_masked = std::max(highest_masked, value);
    if (value > kMasked) largest_other = std::max(largest_other, std::abs(value));
  }
  if (highest_masked == -kInfinite || largest_other == 0 || 100 * largest_other > -highest_masked) return;
  for (size_t i = 0; i < want.size(); ++i) {
    if (want[i] <= kMasked && std::isfinite(want[i]) && distance(want[i], have[i]) <= -limit * want[i]) {
      want[i] = have[i] = 0;
    }
  }
}

template void drop_masked(std::vector<float>&, std::vector<float>&, double);

Difference difference(const Tensor& expected, const Tensor& got, const Tolerance& tolerance, const OutputSpec& output) {
  const Quantization& quantization = output.quantization;
  const DType dtype = expected.dtype();
  if (expected.shape() != got.shape() || (dtype != got.dtype() && !(is_float(dtype) && is_float(got.dtype())))) {
    return {Measure::type, kInfinite, 0, 0, fmt::format("{} where {} is expected", got.type(), expected.type())};
  }
  const double limit = limit_of(tolerance);
  Numbers want = stored(expected);
  Numbers have = stored(got);
  if (is_float(dtype)) drop_masked(want, have, limit);
  const double step = step_of(dtype, quantization);
  double largest = 0;
  double squared_error = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    const double gap = distance(want[i], have[i]);
    const double beyond_step = std::max(gap - step, 0.0);
    largest = std::max(largest, gap);
    squared_error += beyond_step * beyond_step;
  }

  if (is_index(dtype) || (is_integer(dtype) && !tolerance.has_real_numbers) || holds_labels(dtype, want, tolerance)) {
    const double share = tolerance.has_real_numbers ? kUnequalLimit : 0;
    return {Measure::unequal, unequal_share(expected, got), tolerance.limit.value_or(share), largest};
  }
  if (largest <= kNegligible && !tolerance.limit) {
    return {Measure::largest, std::min(limit, largest / (largest_finite(want) + kNegligible)), limit, largest};
  }
  if (tolerance.precision != Precision::full) {
    const double error = std::sqrt(squared_error) / (size_of(want, expected, quantization) + 1e-6);
    const Difference whole{Measure::norm, error, limit, largest};
    if (!whole.is_within() || largest <= step || output.is_ranked) return whole;
    return wrong_part(want, have, expected, output, whole).value_or(whole);
  }
  const double error = largest <= step ? 0 : (largest - step) / largest_finite(want);
  const Difference whole{Measure::largest, error, limit, largest};
  const bool may_hide_a_fault = is_float(dtype) && whole.is_within() && error > limit / 100;
  return may_hide_a_fault ? wrong_slice(want, have, expected.shape(), limit).value_or(whole) : whole;
}

std::vector<Difference> differences(const std::vector<OutputSpec>& outputs, const Tensors& expected, const Tensors& got,
                                    const Tolerance& tolerance) {
  std::vector<Difference> found;
  std::vector<size_t> ranked;
  bool ranked_differ = false;
  for (size_t i = 0; i < expected.size(); ++i) {
    found.push_back(difference(expected[i], got.at(i), tolerance, outputs.at(i)));
    if (!outputs.at(i).is_ranked || found[i].measure == Measure::type) continue;
    ranked.push_back(i);
    ranked_differ = ranked_differ || !found[i].is_within();
  }
  if (!ranked_differ) return found;

  std::vector<Table> tables;
  for (const size_t i : ranked) tables.emplace_back(expected[i], got[i], limit_of(tolerance));
  const auto scores = std::ranges::find_if(tables, [](const Table& table) { return table.tied_scores().has_value(); });
  if (scores == tables.end()) return found;

  // Rounding also decides which of the weakest rows make the list at all.
  const bool is_precise = tolerance.precision == Precision::full;
  for (size_t k = 0; k < ranked.size(); ++k) {
    Difference& each = found[ranked[k]];
    if (each.is_within()) continue;
    std::vector<const Table*> together;  // a box takes its score and its label along
    for (const Table& table : tables) {
      if (&table == &tables[k] || (is_precise && table.rows == tables[k].rows)) together.push_back(&table);
    }
    const Ints strong = is_precise || scores->rows != tables[k].rows ? Ints() : scores->strong_rows();
    const double limit = is_precise ? 0.1 : strong.empty() ? 0.5 : 0.25;
    const Ints wanted = strong.empty() ? axis_range(0, tables[k].rows) : strong;
    each = {Measure::rows, missing_share(together, wanted), limit, each.largest};
    if (!is_precise && scores->strong_rows().empty()) each.detail = "all the scores tie";
  }
  return found;
}

bool is_blank(const Tensors& runs, const Quantization& quantization) {
  double low = kInfinite;
  double high = -kInfinite;
  bool has_several = false;
  const double slack = kNegligible + (quantization.empty() ? 0 : step_of(runs.at(0).dtype(), quantization));
  for (const Tensor& run : runs) {
    has_several = has_several || run.count() > 1;
    for (const double value : steps_from_zero(run, quantization)) {
      if (!std::isfinite(value)) continue;
      low = std::min(low, value);
      high = std::max(high, value);
      if (high - low > slack) return false;
    }
  }
  return has_several || low > high || std::abs(high) <= slack;
}

bool stands_still(const Tensors& runs) {
  const Numbers first = stored(runs.at(0));
  const double slack = is_float(runs[0].dtype()) ? kNegligible * largest_finite(first) : 0;
  return std::ranges::all_of(runs, [&](const Tensor& run) {
    return run.shape() == runs[0].shape() &&
           std::ranges::equal(first, stored(run), [&](double a, double b) { return distance(a, b) <= slack; });
  });
}

bool has_nan(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return false;
  const std::vector<float> values = tensor.floats();
  return std::any_of(values.begin(), values.end(), [](float value) { return std::isnan(value); });
}

}  // namespace opfit

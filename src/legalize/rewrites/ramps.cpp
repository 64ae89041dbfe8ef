#include <algorithm>
#include <cmath>

#include "legalize/rewrites/bounds.h"
#include "legalize/rewrites/weights.h"

// Builds any function of one 8-bit value from convolutions, as a piecewise linear fit to its table of 256 entries. One
// 1x1 convolution makes a ramp for each segment of the table, saturating at both of its ends. A second sums the ramps,
// each weighted by the table's rise over its segment.
namespace opfit {
namespace {

constexpr int64_t kLastEntry = 255;
constexpr double kHighestWeight = 127;

// The only input that varies, if all others are constants of a single number; else null.
Value only_variable(const Node& n) {
  Value found;
  for (const Value x : n.inputs) {
    if (x.is_constant() && x.constant().uniform()) continue;
    if (found && found != x) return {};
    found = x;
  }
  return found;
}

// The function's result for each stored value of `x`, from the lowest up, in steps of the output's scale. Results may
// go somewhat beyond the output's range: the last layer saturates by itself, so the lines need not bend there.
std::vector<double> table_of(const Node& n, Value x, Interval range) {
  const Tensor all = Tensor::of_ints(axis_range(lowest(x.dtype()), highest(x.dtype()) + 1), x.dtype());
  Tensors inputs;
  for (const Value input : n.inputs) {
    const Tensor stored = input == x ? all : input.constant().strided({1}, {1}, 0);
    inputs.push_back(stored.with_quantization(input.quantization()).real());
  }
  std::vector<double> table;
  for (const float value : n.op.run(inputs)[0].floats()) {
    require(!std::isnan(value), "the function is not defined over all of its input's range");
    table.push_back(std::clamp(value / step_of(n.output()), range.low - range.width(), range.high + range.width()));
  }
  return table;
}

// Straight lines through every `width`-th entry, with rises in multiples of `unit` so that 8-bit weights hold them.
struct Polyline {
  int64_t width = 1;
  double first = 0;
  double unit = 1e-3;
  std::vector<double> rises;
};

std::optional<Polyline> within_one_step(const std::vector<double>& table, int64_t width, Interval range) {
  constexpr double kLargestError = 0.7;  // leaves room for a kernel's own rounding
  const auto saturated = [&](double value) { return std::clamp(value, range.low, range.high); };
  Polyline line{width, table[0]};
  for (int64_t start = 0; start < kLastEntry; start += width) {
    line.unit = std::max(line.unit, std::abs(table[start + width] - table[start]) / (kHighestWeight - 1));
  }
  double level = line.first;
  for (int64_t start = 0; start < kLastEntry; start += width) {
    const double rise = std::round((table[start + width] - level) / line.unit) * line.unit;
    for (int64_t i = 1; i <= width; ++i) {
      const double drawn = level + rise * static_cast<double>(i) / static_cast<double>(width);
      if (std::abs(saturated(drawn) - saturated(table[start + i])) > kLargestError) return std::nullopt;
    }
    line.rises.push_back(rise);
    level += rise;
  }
  return line;
}

Value layer(Builder& b, Value x, Value weights, const std::vector<float>& bias, const Encoding& result) {
  const Encoding sums{DType::int32, Quantization::per_tensor(static_cast<float>(step_of(x) * step_of(weights)), 0)};
  return b.add(pointwise_conv(), {x, weights, b.constant(Tensor::of_floats(bias).converted(sums))}, result);
}

Value sum_of_ramps(Builder& b, Value x, const Polyline& line, Value y) {
  const int64_t count = std::ssize(line.rises);
  const double length = static_cast<double>(line.width) * step_of(x);
  std::vector<float> shifts;
  std::vector<float> slopes;
  for (int64_t i = 0; i < count; ++i) {
    shifts.push_back(static_cast<float>(-bounds_of(x).low - static_cast<double>(i) * length));
    slopes.push_back(static_cast<float>(line.rises[i] * step_of(y) / length));
  }
  const Value cells = as_image(b, b.unsqueeze(x, {-1}));
  const Value ones = weights_for(b, x, Tensor::full(DType::float32, {count, 1, 1, 1}, 1));
  const Value ramps = layer(b, cells, ones, shifts, spanning(x.dtype(), {0, length}));
  const double slope_step = line.unit * step_of(y) / length;
  const auto first = static_cast<float>(line.first * step_of(y));
  const Value weights = weights_for(b, x, Tensor::of({1, 1, 1, count}, slopes), slope_step);
  return b.reshape(layer(b, ramps, weights, {first}, y.encoding()), y.shape());
}

Outcome function_as_ramps(Builder& b, const Node& n) {
  if ((!n.as<Unary>() && !n.as<Binary>()) || !is_quantized_per_tensor(n)) return Outcome::no_match();
  const Value x = only_variable(n);
  const Value y = n.output();
  if (!x || x.shape() != y.shape() || byte_size(x.dtype()) != 1 || byte_size(y.dtype()) != 1)
    return Outcome::no_match();
  const Interval range{bounds_of(y).low / step_of(y), bounds_of(y).high / step_of(y)};
  const std::vector<double> table = table_of(n, x, range);
  for (const int64_t width : {255, 85, 51, 17, 15, 5, 3}) {  // these divide 255, so the ramps are not rounded
    if (const std::optional<Polyline> line = within_one_step(table, width, range)) {
      return sum_of_ramps(b, x, *line, y);
    }
  }
  return refuse("the function bends too sharply for 85 straight lines to follow it within one step");
}

}  // namespace

Rewrites ramp_rewrites() { return {{"function-as-ramps", Fidelity::up_to_rounding, nullptr, function_as_ramps}}; }

}  // namespace opfit

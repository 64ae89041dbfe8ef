#include "legalize/rewrites/bounds.h"

#include <algorithm>
#include <cmath>

#include "passes/quantization_facts.h"

namespace opfit {

double Interval::magnitude() const { return std::max(std::abs(low), std::abs(high)); }

bool is_quantized_per_tensor(const Node& n) {
  const auto has_one_scale = [](Value x) {
    return x.is_quantized() && !x.quantization().is_per_axis() && byte_size(x.dtype()) <= 2;
  };
  return has_one_scale(n.output()) && std::all_of(n.inputs.begin(), n.inputs.end(), has_one_scale);
}

Interval bounds_of(Value x) {
  const Clip range = real_range(x.encoding());
  return {range.low, range.high};
}

double step_of(Value x) { return x.quantization().scale(); }

Encoding spanning(DType dtype, Interval interval) {
  interval = {std::min(interval.low, 0.0), std::max(interval.high, 0.0)};
  if (interval.width() == 0) interval.high = 1;
  require(std::isfinite(interval.width()), "values from {} to {} cannot be quantized", interval.low, interval.high);
  if (dtype == DType::int16) {  // int16 kernels take no zero point
    return {dtype, Quantization::per_tensor(static_cast<float>(interval.magnitude() / 32767), 0)};
  }
  // Rounding the zero point shifts the range and would uncover one end, so a range around zero gets a spare step.
  const int64_t steps = highest(dtype) - lowest(dtype) - (interval.low < 0 && interval.high > 0 ? 1 : 0);
  const double scale = interval.width() / static_cast<double>(steps);
  const auto below = static_cast<int64_t>(std::ceil(-interval.low / scale - 1e-6));
  return {dtype, Quantization::per_tensor(static_cast<float>(scale), lowest(dtype) + below)};
}

Value clipped(Builder& b, Value x, double low, double high) {
  if (!x.is_quantized()) return b.clip(x, low, high);
  const Interval held = bounds_of(x);
  const double slack = step_of(x) / 2;
  return b.clip(x, low > held.low + slack ? low : -kInfinity, high < held.high - slack ? high : kInfinity);
}

void expect_within_steps(const Node& n, double error, int steps) {
  const double found = error / step_of(n.output());
  require(found <= steps, "its rounding could move the output by {:.0f} steps, and at most {} are accepted",
          std::ceil(found), steps);
}

}  // namespace opfit

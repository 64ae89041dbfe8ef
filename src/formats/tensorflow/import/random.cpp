#include <cmath>

#include "formats/common/noise.h"
#include "formats/tensorflow/import/structure.h"

namespace opfit::tensorflow::importing {
namespace {

template <Distribution kDistribution>
Outcome import_random(Builder& b, const Node& n) {
  const DType dtype = dtype_named(n.attributes.text("dtype")).value_or(DType::unknown);
  require(dtype == DType::float32 || dtype == DType::float64, "noise of the type {} is not supported", dtype);
  return b.cast(noise(b, kDistribution, b.to_dims(n.input(0), true)), dtype);
}

// From `low` up to, but not including, `high`.
struct Interval {
  double low, high;
};

// The values that uniform noise can have after it was scaled and shifted by constants.
std::optional<Interval> interval_of(Value x, int steps_left = 4) {
  if (const auto* random = x.made_by<Random>()) {
    return random->distribution == Distribution::uniform ? std::optional(Interval{0, 1}) : std::nullopt;
  }
  const auto* op = x.made_by<Binary>();
  if (op == nullptr || steps_left == 0) return std::nullopt;
  const Values& operands = x.producer()->inputs;
  const bool constant_is_first = operands[0].is_constant();
  const std::optional<Interval> inner = interval_of(operands[constant_is_first ? 1 : 0], steps_left - 1);
  const std::optional<double> number = inner ? known_scalar(operands[constant_is_first ? 0 : 1]) : std::nullopt;
  if (!inner || !number) return std::nullopt;
  if (op->fn == BinaryFn::add) return Interval{inner->low + *number, inner->high + *number};
  if (op->fn == BinaryFn::mul && *number > 0) return Interval{inner->low * *number, inner->high * *number};
  return std::nullopt;
}

}  // namespace

Value settled_noise(Builder& b, const Node& n) {
  if (n.type != "Floor" && n.type != "GreaterEqual") return {};
  const Value x = n.input(0);
  const std::optional<Interval> range = interval_of(x);
  if (!range) return {};
  if (n.type == "Floor") {
    const double floor = std::floor(range->low);
    return range->high <= floor + 1 ? b.full(x.shape(), floor, x.dtype()) : Value();
  }
  const std::optional<double> threshold = n.input(1).rank() == 0 ? known_scalar(n.input(1)) : std::nullopt;
  return threshold && *threshold <= range->low ? b.full(x.shape(), 1, DType::boolean) : Value();
}

CheckedConverters random_converters() {
  return {{"RandomStandardNormal", import_random<Distribution::normal>, "dtype seed seed2"},
          {"RandomUniform", import_random<Distribution::uniform>, "dtype seed seed2"}};
}

}  // namespace opfit::tensorflow::importing

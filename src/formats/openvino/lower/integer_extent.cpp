#include "formats/openvino/lower/integer_extent.h"

#include <algorithm>
#include <cmath>

#include "ops/all.h"

namespace opfit::openvino {
namespace {

constexpr double kInt32End = 0x1p31;
constexpr double kUsualInput = 0x1p17;  // a large vocabulary
constexpr double kUsualSize = 0x1p13;

Extent whole_range(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  const double count = std::exp2(8 * byte_size(dtype));
  return is_signed(dtype) ? Extent{-count / 2, count / 2 - 1} : Extent{0, count - 1};
}

Extent within(Extent extent, double low, double high) {
  extent.low = std::clamp(extent.low, low, high);
  extent.high = std::clamp(extent.high, low, high);
  return extent;
}

Extent of_input(DType dtype) {
  Extent extent = whole_range(dtype);
  if (byte_size(dtype) == 8) extent = within(extent, -kInt32End, kInt32End - 1);
  extent.usual = kUsualInput;
  extent.is_from_input = true;
  extent.is_scaled_input = dtype == DType::uint32;
  return extent;
}

Extent of_size(Dim size) {
  const Extent extent{static_cast<double>(size.low()), static_cast<double>(size.high()), kUsualSize};
  return within(extent, -kInt32End, kInt32End - 1);
}

Extent of_number(double number) {
  // The limits of int64 mean "no bound". OpenVINO clamps them to the limits of int32, which mean the same.
  const bool is_limit = std::abs(number) == 0x1p63;
  return {number, number, is_limit ? 0 : std::abs(number), true};
}

Extent joined(const Extent& a, const Extent& b) {
  return {std::min(a.low, b.low),   std::max(a.high, b.high),           std::max(a.usual, b.usual),
          a.is_table && b.is_table, a.is_from_input || b.is_from_input, a.is_scaled_input || b.is_scaled_input};
}

Extent of_constant(const Tensor& constant) {
  const Tensor numbers = constant.with_quantization({}).cast(DType::float64);
  Extent extent = of_number(numbers.count() == 0 ? 0 : numbers.values<double>()[0]);
  for (const double number : numbers.values<double>()) extent = joined(extent, of_number(number));
  return extent;
}

// The length of the shortest axis that `x` is used to index, or infinity. Valid indices must be below it.
double index_limit(Value x) {
  double limit = kInfinity;
  for (const Node* user : x.users()) {
    const auto* gather = user->as<Gather>();
    if (gather && user->input(1) == x && user->input(0).dim(gather->axis).is_known()) {
      limit = std::min(limit, static_cast<double>(user->input(0).dim(gather->axis).value()));
    } else if (user->as<Reshape>() || user->as<Transpose>()) {
      limit = std::min(limit, index_limit(user->output()));
    }
  }
  return limit;
}

// The magnitude to assume for an operand: its true bound if it is constant, and its usual magnitude otherwise.
double reach(const Extent& x) { return x.is_table ? x.magnitude() : x.usual; }

double least_magnitude(const Extent& x) { return std::max({x.low, -x.high, 0.0}); }

Extent with_bounds(Extent extent, double low, double high, double usual) {
  return {low, high, usual, false, extent.is_from_input, extent.is_scaled_input};
}

Extent sum(const Extent& a, const Extent& b) {
  return with_bounds(joined(a, b), a.low + b.low, a.high + b.high, a.usual + b.usual);
}

Extent negated(const Extent& x) { return with_bounds(x, -x.high, -x.low, x.usual); }

Extent product(const Extent& a, const Extent& b) {
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  const double usual = a.is_table || b.is_table ? a.usual * b.usual : std::max(a.usual, b.usual);
  Extent extent = with_bounds(joined(a, b), low, high, usual);
  extent.is_scaled_input |= extent.is_from_input && a.magnitude() > 1 && b.magnitude() > 1;
  return extent;
}

Extent total(const Extent& term, Dim count) {
  const double most = of_size(count).high;
  return with_bounds(term, std::min(term.low * most, 0.0), std::max(term.high * most, 0.0), term.usual);
}

Extent quotient(const Extent& a, const Extent& b) {
  const double divisor = std::max(least_magnitude(b), 1.0);
  if (b.low < 0) return with_bounds(joined(a, b), -a.magnitude(), a.magnitude(), a.usual / divisor);
  const double high = a.high < 0x1p63 ? a.high : std::nextafter(a.high, 0);  // 2^63 - 1 was rounded up
  return with_bounds(joined(a, b), std::floor(std::min(a.low, 0.0) / divisor),
                     std::floor(std::max(high, 0.0) / divisor), a.usual / divisor);
}

Extent remainder(const Extent& a, const Extent& b, bool floors) {
  const double most = std::max(b.magnitude() - 1, 0.0);
  const Extent& signs = floors ? b : a;
  Extent extent =
      with_bounds(joined(a, b), signs.low < 0 ? -most : 0, signs.high > 0 ? most : 0, std::min(a.usual, reach(b)));
  return !floors || (a.low >= 0 && b.low >= 0) ? within(extent, -a.magnitude(), a.magnitude()) : extent;
}

Extent power_of_two(const Extent& exponent) {
  const Extent bits = within(exponent, 0, 64);
  return {std::exp2(bits.low), std::exp2(bits.high), std::exp2(bits.is_table ? bits.high : 0), bits.is_table};
}

Extent bitwise(const Extent& a, const Extent& b, bool is_and) {
  const Extent both = joined(a, b);
  const double end = std::exp2(std::ceil(std::log2(std::max(-both.low, both.high + 1))));
  Extent extent = with_bounds(both, both.low < 0 ? -end : 0, end - 1, both.usual);
  if (!is_and) return extent;
  for (const Extent* mask : {&a, &b}) {
    if (mask->low < 0) continue;
    extent = within(extent, 0, mask->high);
    extent.usual = std::min(reach(a), reach(b));
  }
  return extent;
}

Extent extreme(const Extent& a, const Extent& b, bool is_max) {
  const auto pick = [&](double x, double y) { return is_max ? std::max(x, y) : std::min(x, y); };
  const double usual = std::max(a.is_table ? 0 : a.usual, b.is_table ? 0 : b.usual);  // a bound is seldom reached
  Extent extent = with_bounds(joined(a, b), pick(a.low, b.low), pick(a.high, b.high), usual);
  extent.usual = std::max(usual, least_magnitude(extent));
  return extent;
}

}  // namespace

double Extent::magnitude() const { return std::max(-low, high); }

bool Extent::fits_int32() const { return low >= -kInt32End && high < kInt32End; }

bool Extent::usually_overflows() const { return !fits_int32() && usual >= kInt32End; }

bool Extent::usually_rounds() const { return usual > 0x1p24; }

// Visits the nodes in order, so that `of` never recurses deeply.
Extents::Extents(const Graph& graph) {
  for (const Node* node : graph.nodes()) {
    for (const Value result : node->outputs) {
      if (is_integer(result.dtype()) && byte_size(result.dtype()) >= 4) of(result);
    }
  }
}

const Extent& Extents::of(Value x) {
  if (const auto found = known_.find(x); found != known_.end()) return found->second;
  Extent extent = of_input(is_integer(x.dtype()) || x.dtype() == DType::boolean ? x.dtype() : DType::int32);
  if (is_integer(x.dtype()) && byte_size(x.dtype()) >= 4 && !x.is_quantized()) {
    if (x.is_constant()) return known_[x] = of_constant(x.constant());
    if (x.producer() && x.producer()->is_core()) extent = made_by(*x.producer(), x);
    const Extent dtype = whole_range(x.dtype());
    if (extent.low < dtype.low || extent.high > dtype.high) {  // it may wrap around
      extent = with_bounds(extent, dtype.low, dtype.high, extent.usual);
    }
    const double limit = index_limit(x);
    if (!x.producer()) extent = within(extent, -limit, limit - 1);
  }
  extent.usual = std::min(extent.usual, extent.magnitude());
  extent.is_scaled_input &= !extent.fits_int32();
  return known_[x] = extent;
}

Extent Extents::of_any(const Values& values) {
  Extent extent = of(values.at(0));
  for (const Value x : values) extent = joined(extent, of(x));
  return extent;
}

Extent Extents::of_binary(const Node& node) {
  const Extent a = of(node.input(0));
  const Extent b = of(node.input(1));
  const BinaryFn fn = node.as<Binary>()->fn;
  switch (fn) {
      // clang-format off
    case BinaryFn::add: return sum(a, b);
    case BinaryFn::sub: return sum(a, negated(b));
    case BinaryFn::mul: return product(a, b);
    case BinaryFn::squared_difference: return product(sum(a, negated(b)), sum(a, negated(b)));
    case BinaryFn::div: case BinaryFn::floor_div: return quotient(a, b);
    case BinaryFn::floor_mod: case BinaryFn::trunc_mod: return remainder(a, b, fn == BinaryFn::floor_mod);
    case BinaryFn::min: case BinaryFn::max: return extreme(a, b, fn == BinaryFn::max);
    case BinaryFn::bit_and: case BinaryFn::bit_or: case BinaryFn::bit_xor: return bitwise(a, b, fn == BinaryFn::bit_and);
    case BinaryFn::shift_left: return product(a, power_of_two(b));
    case BinaryFn::shift_right: return quotient(a, power_of_two(b));
    default: break;
      // clang-format on
  }
  if (fn != BinaryFn::pow || b.low != b.high || b.low < 1 || b.low > 8) return of_input(node.output().dtype());
  Extent power = a;
  for (int factors = 1; factors < b.low; ++factors) power = product(power, a);
  return power;
}

Extent Extents::made_by(const Node& node, Value result) {
  if (const auto* dims = node.as<Dims>(); dims && !dims->values.empty()) {
    Extent extent = of_size(dims->values[0]);
    for (const Dim size : dims->values) extent = joined(extent, of_size(size));
    return extent;
  }
  if (const auto* iota = node.as<Iota>()) return joined(of_size(0), of_size(iota->count));
  if (node.as<ArgReduce>() || node.as<NonZero>() || (node.as<TopK>() && result == node.output(1))) {
    return of_size(Dim::symbol());
  }
  if (node.as<Binary>()) return of_binary(node);
  if (node.as<Select>()) return of_any({node.input(1), node.input(2)});
  if (node.as<Cast>() || node.as<AsDim>()) return of(node.input(0));
  if (const auto* pad = node.as<Pad>()) return joined(of(node.input(0)), of_number(pad->value));
  if (node.op.traits().category == OpCategory::movement) {
    const auto count = std::min<int64_t>(node.op.traits().data_inputs, std::ssize(node.inputs));
    return of_any({node.inputs.begin(), node.inputs.begin() + count});
  }
  if (const auto* clip = node.as<Clip>()) {
    const Extent raised = extreme(of(node.input(0)), of_number(clip->low), true);
    return extreme(raised, of_number(clip->high), false);
  }
  if (const auto* unary = node.as<Unary>()) {
    const Extent x = of(node.input(0));
    if (unary->fn == UnaryFn::sign) return with_bounds(x, -1, 1, 1);
    if (unary->fn == UnaryFn::bit_not) return sum(negated(x), of_number(-1));
    return unary->fn == UnaryFn::identity ? x : joined(x, negated(x));
  }
  if (const auto* running = node.as<CumSum>()) return total(of(node.input(0)), node.input(0).dim(running->axis));
  if (const auto* op = node.as<MatMul>()) {
    const Extent sums =
        total(product(of(node.input(0)), of(node.input(1))), node.input(0).dim(op->transpose_a ? -2 : -1));
    return node.optional_input(2) ? sum(sums, of(node.input(2))) : sums;
  }
  if (const auto* reduce = node.as<Reduce>(); reduce && reduce->fn != ReduceFn::prod) {
    Dim count = 1;
    for (const int64_t axis : reduce->axes) count = count * node.input(0).dim(static_cast<int>(axis));
    return reduce->fn == ReduceFn::sum ? total(of(node.input(0)), count) : of(node.input(0));
  }
  return of_input(result.dtype());
}

}  // namespace opfit::openvino

#include "quantize/wide_forms.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "passes/match.h"
#include "quantize/calibrate.h"

namespace opfit {
namespace {

constexpr float kWideSteps = 32767;
constexpr float kTableLines = 256;    // of a 16-bit Rsqrt, over its positive inputs; it interpolates between them
constexpr float kWidestSpan = 48;     // of the largest input over the least, for which the table is within 0.4%
constexpr float kWidestCrest = 4096;  // of the largest square over the least power, which then spans 5 steps
constexpr float kCompression = 128;   // how many times closer a pass brings the powers of the rows
constexpr int kMostPasses = 3;
constexpr float kNegligible = 1e-3F;

// The least value seen that is at least `floor`; 0 if there is none.
float least_above(const Statistics& seen, float floor) {
  for (const Histogram::Bin& bin : seen.histogram.filled_bins()) {
    if (bin.value >= floor) return bin.value;
  }
  return 0;
}

bool is_linear_reduction(const Node& n) {
  const auto* op = n.as<Reduce>();
  return (op && (op->fn == ReduceFn::mean || op->fn == ReduceFn::sum)) ||
         (n.as<Pool>() && n.as<Pool>()->fn == PoolFn::average);
}

// The most elements of x that share an element of `root`.
float row_length(Value x, Value root) {
  float length = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (root.dim(axis) != x.dim(axis)) length *= static_cast<float>(x.dim(axis).high());
  }
  return length;
}

Ints least_sizes(Value x) {
  Ints sizes;
  for (const Dim size : x.shape()) sizes.push_back(size.low());
  return sizes;
}

// Whether each element of `root` comes from just the row of x that it multiplies. Where the way leads through other
// shapes, it is tried on rows that each repeat a number of their own.
bool reduces_rows(const std::vector<const Node*>& reduction, Value x, Value root) try {
  if (std::ranges::all_of(reduction, [](const Node* n) { return n->as<Reduce>() != nullptr; })) return true;
  Tensor numbers = Tensor::uninitialized(DType::float32, least_sizes(root));
  std::minstd_rand random;
  for (float& number : numbers.writable<float>()) number = static_cast<float>(1 + random() % 16);
  Ints strides = strides_of(numbers.shape());
  for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] *= numbers.shape()[axis] == 1 ? 0 : 1;

  Tensor rows = numbers.strided(least_sizes(x), strides, 0);
  for (const Node* n : reduction)
    rows = n->as<Reshape>() ? rows.reshaped(least_sizes(n->output())) : n->op.run({rows})[0];
  const Floats given = numbers.floats();
  const Floats got = rows.floats();
  return std::ranges::equal(given, got,
                            [&](float a, float b) { return is_near(b * given[0], a * got[0], kNegligible); });
} catch (const Refusal&) {
  return false;
}

// x + epsilon or max(x, epsilon).
struct Guarded {
  Value x;
  float epsilon = 0;
  bool is_floor = false;
};

Guarded guard_of(Value result) {
  if (const auto* clip = result.made_by<Clip>(); clip && clip->high == kInfinity) {
    return {source_of(result), static_cast<float>(clip->low), true};
  }
  for (const BinaryFn fn : {BinaryFn::add, BinaryFn::max}) {
    const Node* node = binary_node(result, fn);
    for (size_t side = 0; node && side < 2; ++side) {
      const std::optional<double> number = scalar_of(node->input(side));
      if (number) return {node->input(1 - side), static_cast<float>(*number), fn == BinaryFn::max};
    }
  }
  return {result};
}

// Where the table's first line ends. The result saturates there, since the table says nothing about smaller inputs.
float largest_root(float largest_power) { return 1 / std::sqrt(largest_power * kWideMargin / kTableLines); }

}  // namespace

Encoding wide_encoding(float reach) { return encoding_for({0, reach * kWideMargin}, DType::int16); }

std::optional<RootScaling> RootScaling::ending_in(const Node& product, const Observations& seen) {
  if (!product.as<Binary>() || product.as<Binary>()->fn != BinaryFn::mul) return std::nullopt;
  RootScaling found;
  found.operand_ = unary_node(product.input(1), UnaryFn::rsqrt) ? 0 : 1;
  const Value x = product.input(found.operand_);
  const Value root = product.input(1 - found.operand_);
  if (!unary_node(root, UnaryFn::rsqrt) || !is_used_once(root) || !is_activation(x)) return std::nullopt;

  const Guarded guard = guard_of(source_of(root));
  Value squares = guard.x;
  bool averages = false;
  for (const Node* n = squares.producer(); n && (is_linear_reduction(*n) || n->as<Reshape>() || n->as<Transpose>());
       n = squares.producer()) {
    averages = averages || n->as<Pool>() || (n->as<Reduce>() && n->as<Reduce>()->fn == ReduceFn::mean);
    found.reduction_.insert(found.reduction_.begin(), n);
    squares = n->input(0);
  }
  const Node* squaring = binary_node(squares, BinaryFn::mul);
  if (!squaring || squaring->inputs != Values{x, x} || !reduces_rows(found.reduction_, x, root)) return std::nullopt;
  if (guard.epsilon < 0 || !(seen.at(guard.x).high > 0)) return std::nullopt;

  found.layers_ = found.reduction_;
  found.layers_.insert(found.layers_.end(), {squaring, source_of(root).producer(), root.producer(), &product});
  found.epsilon_ = guard.epsilon;
  found.crest_ = averages ? row_length(x, root) : 1;
  found.largest_square_ = seen.at(squares).high;
  found.largest_power_ = seen.at(guard.x).high + guard.epsilon;
  const float step = std::sqrt(found.largest_square_) * kWideMargin / kWideSteps;
  const float power = least_above(seen.at(guard.x), 4 * step * step);
  found.least_power_ = power > 0 ? power + guard.epsilon : 0;
  if (guard.is_floor && found.needs_epsilon()) return std::nullopt;
  return found;
}

bool RootScaling::needs_epsilon() const { return epsilon_ > kNegligible * least_power_; }

int RootScaling::extra_passes() const {
  if (least_power_ == 0) return 0;
  const float excess = std::max(largest_power_ / kWidestSpan, largest_square_ / kWidestCrest) / least_power_;
  return std::clamp(static_cast<int>(std::ceil(std::log(excess) / std::log(kCompression))), 0, kMostPasses);
}

Value RootScaling::power_of(Builder& b, Value x, float largest_square, float largest_power,
                            const Rounder& rounded) const {
  Encoding encoding = wide_encoding(largest_square);
  Value y = rounded(b.times(x, x), encoding);
  auto reductions_left = std::ranges::count_if(reduction_, [](const Node* n) { return is_linear_reduction(*n); });
  for (const Node* node : reduction_) {
    if (is_linear_reduction(*node)) {
      encoding = wide_encoding(--reductions_left == 0 ? largest_power : std::max(largest_square, largest_power));
    }
    y = rounded(b.copy(*node, {y})[0], encoding);
  }
  return y;
}

// A pass multiplies each row by r = rsqrt(power + largest power / 128), and epsilon by r * r. No power is above 1 after
// that, so the ranges follow without calibrating again.
Value RootScaling::in_16_bits(Builder& b, Value x, const Rounder& rounded) const {
  const auto constant = [&](float number) {
    return rounded(b.constant(Tensor::full(DType::float32, Ints(x.rank(), 1), number)), wide_encoding(number));
  };
  float largest_square = largest_square_;
  float largest_power = largest_power_;
  float largest_epsilon = epsilon_;
  Value epsilon = needs_epsilon() ? constant(epsilon_) : Value();
  for (int passes_left = extra_passes();; --passes_left) {
    const float floor = largest_power / kCompression;
    Value power = power_of(b, x, largest_square, largest_power, rounded);
    if (epsilon) power = rounded(b.plus(power, epsilon), wide_encoding(largest_power));
    if (passes_left > 0) power = rounded(b.plus(power, constant(floor)), wide_encoding(largest_power));
    const Value root =
        rounded(b.unary(UnaryFn::rsqrt, power), encoding_for({0, largest_root(largest_power)}, DType::int16));
    if (passes_left == 0) return b.times(x, root);

    largest_square = std::min(largest_square / floor, crest_);
    largest_power = 1;
    x = rounded(b.times(x, root), wide_encoding(std::sqrt(largest_square)));
    if (!epsilon) continue;
    epsilon = rounded(b.times(root, epsilon), wide_encoding(largest_epsilon / std::sqrt(floor)));
    largest_epsilon = std::min(largest_epsilon / floor, 1.0F);
    epsilon = rounded(b.times(root, epsilon), wide_encoding(largest_epsilon));
  }
}

std::optional<RootScaling> wide_norm_around(const Node& layer, const Plan& plan, const Observations& seen) {
  constexpr int kMostSteps = 12;
  const auto is_wide = [&](const Node* n) { return plan.width(n) == Width::int16; };
  const Node* last = &layer;
  for (int i = 0; i < kMostSteps && last != nullptr && is_wide(last); ++i, last = last->output().only_user()) {
    std::optional<RootScaling> norm = RootScaling::ending_in(*last, seen);
    if (!norm) continue;
    const bool has_layer = std::ranges::count(norm->layers(), &layer) > 0;
    return has_layer && std::ranges::all_of(norm->layers(), is_wide) ? norm : std::nullopt;
  }
  return std::nullopt;
}

bool has_reflected_form(const Node& node) {
  const auto* op = node.as<Unary>();
  return op && (op->fn == UnaryFn::gelu || op->fn == UnaryFn::gelu_tanh || op->fn == UnaryFn::hard_swish);
}

Value reflected_form(Builder& b, const Node& node, Value x, const Rounder& rounded) {
  // Below the first range f is 0 to within half a step of the second, so its input may saturate there.
  const bool is_gelu = node.as<Unary>()->fn != UnaryFn::hard_swish;
  const RealRange arguments{is_gelu ? -4.0F : -3.0F, 0};
  const RealRange dip{is_gelu ? -0.171F : -0.375F, 0};

  const Encoding wide = source_of(x).encoding();
  const Value positive = rounded(b.relu(x), wide);
  const Value negative = rounded(b.minus(x, positive), wide);
  const Value reflected = rounded(b.minus(negative, positive), wide);
  const Value small = b.copy(node, {rounded(reflected, encoding_for(arguments, DType::int8))})[0];
  return b.plus(positive, rounded(rounded(small, encoding_for(dip, DType::int8)), wide));
}

}  // namespace opfit

#include <algorithm>

#include "formats/common/tables.h"
#include "legalize/rewrites/bounds.h"
#include "legalize/rewrites/weights.h"

// Rewrites pools into smaller or simpler pools, and reductions into pools and convolutions.
namespace opfit {
namespace {

bool is_dense(const Pool& op) { return op.window.dilations == Ints(op.kernel.size(), 1); }

// Splits a pool into two, where the window's size and its stride have a common factor.
Outcome pool_in_stages(Builder& b, const Pool& op, const Node& n) {
  if (!is_dense(op) || op.window.is_padded()) return Outcome::no_match();
  const Shape counts = spatial_part(n.output().shape(), op.channels_last);
  Pool first{op.fn, Ints(op.kernel.size(), 1), Window::unit(op.window.rank()), op.channels_last};
  Pool second = op;
  for (int i = 0; i < op.window.rank(); ++i) {
    const int64_t stride = counts[i] == 1 ? op.kernel[i] : op.window.strides[i];
    for (int64_t factor = 2; factor * factor <= op.kernel[i]; ++factor) {
      if (op.kernel[i] % factor == 0 && stride % factor == 0) first.kernel[i] = factor;
    }
    first.window.strides[i] = first.kernel[i];
    second.kernel[i] = op.kernel[i] / first.kernel[i];
    second.window.strides[i] = stride / first.kernel[i];
  }
  if (second.kernel == op.kernel) return Outcome::no_match();
  if (op.fn == PoolFn::average && is_quantized(n)) expect_within_steps(n, step_of(n.input(0)) / 2, 1);
  return b.add(second, b.add(first, n.input(0)), n.result_encoding());
}

// Two max pools in a row, with windows of a and b cells, cover a + b - 1. The first window is odd where it can be, so
// that "same" padding stays "same" for both.
Outcome max_pool_as_chain(Builder& b, const Pool& op, const Node& n) {
  if (op.fn != PoolFn::max || !is_dense(op)) return Outcome::no_match();
  const Shape sizes = spatial_part(n.input(0).shape(), op.channels_last);
  if (op.window.is_padded() && op.window != Window::unit(op.window.rank()).same(sizes, op.kernel)) {
    return Outcome::no_match();
  }
  Pool first{op.fn, op.kernel, Window::unit(op.window.rank()), op.channels_last};
  Pool second = op;
  for (int i = 0; i < op.window.rank(); ++i) {
    const int64_t size = op.kernel[i] > 3 ? (op.kernel[i] + 1) / 4 * 2 + 1 : op.kernel[i] == 3 ? 2 : 1;
    first.kernel[i] = size;
    second.kernel[i] = op.kernel[i] - size + 1;
    const auto share = [&](Dim padding) { return max(min(padding, (size - 1) / 2), padding - second.kernel[i] + 1); };
    first.window.before[i] = share(op.window.before[i]);
    first.window.after[i] = share(op.window.after[i]);
    second.window.before[i] = op.window.before[i] - first.window.before[i];
    second.window.after[i] = op.window.after[i] - first.window.after[i];
  }
  if (second.kernel == op.kernel) return Outcome::no_match();
  return b.add(second, b.add(first, n.input(0)), n.result_encoding());
}

bool is_never_negative(Value x) {
  while (x.made_by<Transpose>() || x.made_by<Reshape>()) x = x.producer()->input(0);
  const auto* clip = x.made_by<Clip>();
  return clip && clip->low >= 0;
}

// Pads a max pool's input with copies of the edge, or with zeros after a Relu. Neither changes a maximum, since a
// window that reaches into the padding holds the edge cell too. Unlike minus infinity, both can be calibrated, and need
// no Pad with a value.
Outcome pad_max_pool_finitely(Builder& b, const Pool& op, const Node& n) {
  const Value x = n.input(0);
  if (op.fn != PoolFn::max || !op.window.is_padded() || !is_dense(op) || !x.is_float()) return Outcome::no_match();
  for (int i = 0; i < op.window.rank(); ++i) {
    if (max(op.window.before[i], op.window.after[i]).high() >= op.kernel[i]) return Outcome::no_match();
  }
  Pool valid = op;
  valid.window = op.window.unpadded();
  return b.add(valid, b.pad(x, spatial_shape(0, 0, op.window.before, op.channels_last),
                            spatial_shape(0, 0, op.window.after, op.channels_last),
                            is_never_negative(x) ? PadMode::constant : PadMode::edge));
}

// A run of windows along one axis that see equally many cells of the input.
struct Region {
  Range cells;
  int64_t kernel;
};

std::vector<Region> regions_along(const Pool& op, int i, int64_t size, int64_t count) {
  std::vector<Region> regions;
  for (int64_t window = 0; window < count; ++window) {
    const int64_t start = window * op.window.strides[i] - op.window.before[i].value();
    const int64_t first = std::max<int64_t>(start, 0);
    const int64_t end = std::min(start + op.kernel[i], size);
    require(first < end, "a window lies wholly in the padding");
    if (end - first == op.kernel[i] && !regions.empty() && regions.back().kernel == op.kernel[i]) {
      regions.back().cells.count = end - regions.back().cells.start;
    } else {
      regions.push_back({{first, end - first}, end - first});
    }
  }
  return regions;
}

// Pools each border region separately: a window that reaches into the padding equals a smaller, unpadded window.
Outcome pool_by_regions(Builder& b, const Pool& op, const Node& n) {
  constexpr size_t kMostRegions = 25;
  if (op.window.rank() != 2 || !op.window.is_padded() || !is_dense(op)) return Outcome::no_match();
  if (op.fn != PoolFn::average || !is_quantized(n)) return Outcome::no_match();  // pad_before_pool does those
  const Value x = n.input(0);
  const int top = first_spatial_axis(op.channels_last);
  const std::vector<Region> rows = regions_along(op, 0, x.dim(top).value(), table_length(n.output().dim(top)));
  const std::vector<Region> columns =
      regions_along(op, 1, x.dim(top + 1).value(), table_length(n.output().dim(top + 1)));
  if (rows.size() * columns.size() > kMostRegions) {
    return refuse("there are {} kinds of window, more than {}", rows.size() * columns.size(), kMostRegions);
  }
  Values bands;
  for (const Region& row : rows) {
    Values parts;
    for (const Region& column : columns) {
      Slice region = Slice::whole(x.shape());
      region.ranges[top] = row.cells;
      region.ranges[top + 1] = column.cells;
      const Pool inside{op.fn, {row.kernel, column.kernel}, op.window.unpadded(), op.channels_last};
      parts.push_back(b.add(inside, b.add(region, x), n.result_encoding()));
    }
    bands.push_back(b.concat(parts, top + 1));
  }
  return b.concat(bands, top);
}

// A depthwise convolution with the same weight throughout the window. The sums are not rounded.
Value summed_by_conv(Builder& b, Value x, const Pool& pool, double weight, const Encoding& result) {
  constexpr int64_t kMostTaps = 1 << 14;  // 32 bits hold such a sum
  const int64_t taps = element_count(pool.kernel);
  require(taps <= kMostTaps, "the window has {} cells, more than {}", taps, kMostTaps);
  const int64_t channels = channel_count(x.shape(), pool.channels_last).value();
  const Ints shape = to_ints(spatial_shape(channels, 1, to_shape(pool.kernel), pool.channels_last));
  expect_modest_weights(shape);
  const Value weights = weights_for(b, x, Tensor::full(DType::float32, shape, weight), weight / 127);
  return b.add(Conv{pool.window, channels, pool.channels_last}, {x, weights}, result);
}

Outcome average_pool_as_conv(Builder& b, const Pool& op, const Node& n) {
  if (op.fn != PoolFn::average || op.window.is_padded() || !can_be_convolved(n.input(0))) return Outcome::no_match();
  return summed_by_conv(b, n.input(0), op, 1 / static_cast<double>(element_count(op.kernel)), n.result_encoding());
}

// A reduction's input as an image, and the window that covers the reduced axes.
struct Covered {
  Value image;
  Pool pool;

  double cells() const { return static_cast<double>(element_count(pool.kernel)); }
};

std::optional<Covered> covered(Builder& b, const Reduce& op, Value x) {
  if (!can_be_convolved(x) || x.type().count() == 0) return std::nullopt;
  if (op.axes != axis_range(op.axes.front(), op.axes.back() + 1)) return std::nullopt;
  Pool pool{op.fn == ReduceFn::max ? PoolFn::max : PoolFn::average, {1, 1}, Window::unit(2), op.axes != Ints{2, 3}};
  const int top = first_spatial_axis(pool.channels_last);
  if (x.rank() == 4 && op.axes.front() >= top && op.axes.back() <= top + 1) {
    for (const int64_t axis : op.axes) pool.kernel[axis - top] = x.shape()[axis].value();
    return Covered{x, pool};
  }
  const auto first = x.shape().begin() + op.axes.front();
  const auto end = x.shape().begin() + op.axes.back() + 1;
  pool.channels_last = true;
  pool.kernel[1] = product({first, end}).value();
  return Covered{
      b.reshape(x, {1, product({x.shape().begin(), first}), pool.kernel[1], product({end, x.shape().end()})}), pool};
}

// Devices pool in the input's encoding. So a mean whose output has a much finer scale, and any quantized sum, are left
// to the rewrite into a convolution.
Outcome reduce_as_pool(Builder& b, const Reduce& op, const Node& n) {
  const bool is_sum = op.fn == ReduceFn::sum;
  if (op.fn != ReduceFn::max && op.fn != ReduceFn::mean && (!is_sum || is_quantized(n))) return Outcome::no_match();
  const std::optional<Covered> found = covered(b, op, n.input(0));
  if (!found) return Outcome::no_match();
  if (op.fn == ReduceFn::mean && is_quantized(n)) expect_within_steps(n, step_of(n.input(0)) / 2, 1);
  const Value pooled = b.add(found->pool, found->image, n.result_encoding());
  return b.reshape(is_sum ? b.times(pooled, found->cells()) : pooled, n.output().shape());
}

Outcome reduce_as_conv(Builder& b, const Reduce& op, const Node& n) {
  if (op.fn != ReduceFn::sum && op.fn != ReduceFn::mean) return Outcome::no_match();
  const Value x = n.input(0);
  const std::optional<Covered> found = covered(b, op, x);
  if (!found) return Outcome::no_match();
  const double weight = op.fn == ReduceFn::mean ? 1 / found->cells() : 1;
  Value sums = summed_by_conv(b, found->image, found->pool, weight, n.result_encoding());
  if (op.axes == Ints{x.rank() - 1}) {  // across channels, the input keeps its shape
    const Value weights = weights_for(b, x, Tensor::full(DType::float32, {1, 1, 1, x.dim(-1).value()}, weight));
    sums = b.add(pointwise_conv(), {as_image(b, x), weights}, n.result_encoding());
  }
  return b.reshape(sums, n.output().shape());
}

}  // namespace

Rewrites window_rewrites() {
  return {
      rewrite<Pool, average_pool_as_conv>("average-pool-as-conv", Fidelity::up_to_rounding),
      rewrite<Pool, pool_in_stages>("pool-in-stages", Fidelity::up_to_rounding),
      rewrite<Pool, max_pool_as_chain>("max-pool-as-chain", Fidelity::bit_exact),
      rewrite<Pool, pad_max_pool_finitely>("pad-max-pool-finitely", Fidelity::bit_exact),
      rewrite<Pool, pool_by_regions>("pool-by-regions", Fidelity::bit_exact),
      rewrite<Reduce, reduce_as_pool>("reduce-as-pool", Fidelity::up_to_rounding),
      rewrite<Reduce, reduce_as_conv>("reduce-as-conv", Fidelity::up_to_rounding),
  };
}

}  // namespace opfit

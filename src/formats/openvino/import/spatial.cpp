#include <algorithm>

#include "formats/common/windows.h"
#include "formats/openvino/import/converters.h"
#include "formats/openvino/infinity.h"
#include "support/limits.h"
#include "support/lists.h"

namespace opfit::openvino {
namespace {

enum class AutoPad : uint8_t { given, valid, same_upper, same_lower };

AutoPad auto_pad_of(const Node& n) {
  return static_cast<AutoPad>(choice(n, "auto_pad", {"explicit", "valid", "same_upper", "same_lower", "notset"}) % 4);
}

Shape sizes_of(Value x) {
  require_rank(x, 3, limits::kRank);
  return spatial_part(x.shape(), false);
}

Ints list_of(const Node& n, std::string_view name, size_t count, int64_t fallback) {
  const Ints list = n.attributes.integers(name, {});
  require(list.empty() || list.size() == count, "{} is {}, but there are {} spatial axes", name, list, count);
  return list.empty() ? Ints(count, fallback) : list;
}

// The window with only its explicit padding: that of auto_pad "same" is left out.
Window plain_window(const Node& n, size_t count) {
  Window window{list_of(n, "strides", count, 1), list_of(n, "dilations", count, 1), Shape(count, 0), Shape(count, 0)};
  if (auto_pad_of(n) != AutoPad::given) return window;
  window.before = to_shape(list_of(n, "pads_begin", count, 0));
  window.after = to_shape(list_of(n, "pads_end", count, 0));
  return window;
}

Window window_of(const Node& n, const Shape& sizes, const Ints& kernel) {
  const Window window = plain_window(n, sizes.size());
  const AutoPad mode = auto_pad_of(n);
  return mode >= AutoPad::same_upper ? window.same(sizes, kernel, mode == AutoPad::same_lower) : window;
}

struct Filter {
  Value weights;
  int64_t groups;
  Ints kernel;
};

Filter filter_of(Builder& b, const Node& n, bool is_grouped) {
  Value weights = n.input(1);
  const int rank = n.input(0).rank() + (is_grouped ? 1 : 0);
  require_rank(weights, rank, rank);
  int64_t groups = 1;
  if (is_grouped) {
    groups = weights.dim(0).value();
    Shape merged(weights.shape().begin() + 1, weights.shape().end());
    checked_at(merged, 0, "the shape of a group of its weights") =
        checked_at(merged, 0, "the shape of a group of its weights") * groups;
    weights = b.reshape(weights, merged);
  }
  return {weights, groups, to_ints(sizes_of(weights))};
}

template <bool kIsGrouped>
Outcome import_convolution(Builder& b, const Node& n) {
  Value x = n.input(0);
  const Filter filter = filter_of(b, n, kIsGrouped);
  Window window = window_of(n, sizes_of(x), filter.kernel);
  for (int i = 0; i < window.rank(); ++i) {
    if (window.before[i].high() >= 0 && window.after[i].high() >= 0) continue;
    x = pad_spatially(b, x, window, false);  // negative padding crops
    window = window.unpadded();
  }
  return b.add(Conv{window, filter.groups}, {x, filter.weights});
}

template <bool kIsGrouped>
Outcome import_backprop(Builder& b, const Node& n) {
  const Shape sizes = sizes_of(n.input(0));
  const Filter filter = filter_of(b, n, kIsGrouped);
  Window window = plain_window(n, sizes.size());
  const Ints extra = list_of(n, "output_padding", sizes.size(), 0);
  const Shape wanted = n.optional_input(2) ? b.to_dims(n.input(2), true) : Shape();
  const AutoPad mode = auto_pad_of(n);
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (wanted.empty()) {
      window.after[i] = window.after[i] - extra[i];
      continue;
    }
    const Dim full = (sizes[i] - 1) * window.strides[i] + window.span_of(filter.kernel, i);
    if (mode >= AutoPad::same_upper) {
      const Dim total = max(full + extra[i] - checked_at(wanted, i, "its output shape"), 0);
      window.before[i] = mode == AutoPad::same_upper ? ceil_div(total, 2) : floor_div(total, 2);
    }
    window.after[i] = full - checked_at(wanted, i, "its output shape") - window.before[i];
  }
  return b.add(ConvTranspose{window, filter.groups}, {n.input(0), filter.weights});
}

Outcome import_deformable_convolution(Builder& b, const Node& n) {
  if (!n.attributes.flag("bilinear_interpolation_pad")) return refuse("opfit supports only bilinear_interpolation_pad");
  const Value x = n.input(0);
  const Value weights = n.input(2);
  const Conv op{window_of(n, sizes_of(x), to_ints(sizes_of(weights))), positive_attribute(n, "group", 1)};
  return deformed_convolution(b, op, x, weights, {},
                              {n.input(1), n.optional_input(3), positive_attribute(n, "deformable_group", 1)});
}

Window rounded(const Node& n, const Window& window, const Shape& sizes, const Ints& kernel) {
  const size_t rounding = choice(n, "rounding_type", {"floor", "ceil", "ceil_torch"});
  if (rounding == 0 || auto_pad_of(n) >= AutoPad::same_upper) return window;
  const Window ceiled = window.ceiled(sizes, kernel);
  const Shape counts = ceiled.output_sizes(sizes, kernel);
  for (int i = 0; rounding == 1 && i < window.rank(); ++i) {
    const Dim span = window.span_of(kernel, i);
    const Dim count = ceil_div(sizes[i] + window.before[i] + window.after[i] - span, window.strides[i]) + 1;
    require(count == counts[i] || (window.after[i] + window.strides[i] - span).high() <= 0,
            "with rounding_type ceil, its last window may hold only padding");
  }
  return ceiled;
}

// Whether OpenVINO would fuse the zero Pad that produces `x` into an AvgPool-1, which then counts its padding.
bool absorbs_pad(Value x) {
  const auto* pad = x.made_by<Pad>();
  if (!pad || pad->mode != PadMode::constant || pad->value != 0 || x.users().size() > 1 || x.is_output()) return false;
  const auto is_spatial = [](const Shape& amounts) { return is_known(amounts) && amounts[0] == 0 && amounts[1] == 0; };
  return is_spatial(pad->before) && is_spatial(pad->after);
}

// Whether an AvgPool includes padding in its average. If it does, the CPU device divides every window by the full
// kernel size, even a window that ceil mode lets overhang the padding.
bool counts_zeros(const Node& n, const Window& given) {
  if (!given.is_padded()) return n.version < 14 && absorbs_pad(n.input(0));
  return !n.attributes.flag("exclude-pad", n.attributes.flag("exclude_pad", true));
}

template <PoolFn kFn>
Outcome import_pool(Builder& b, const Node& n) {
  Value x = n.input(0);
  const Ints kernel = n.attributes.integers("kernel");
  const Window given = window_of(n, sizes_of(x), kernel);
  Window window = rounded(n, given, sizes_of(x), kernel);
  if (kFn == PoolFn::average && counts_zeros(n, given)) {
    x = pad_spatially(b, x, window, false);
    window = window.unpadded();
  }
  Value y = b.add(Pool{kFn, kernel, window}, x);
  if (kFn == PoolFn::max && !gives_pool_indices(n)) y = losing_infinity(b, x, y, true);
  if (!gives_pool_indices(n)) return y;
  const int axis = resolve_axis(n.attributes.integer("axis", 0), x.rank());
  if (axis > 2) return refuse("its indices count from axis {}; opfit supports 0 to 2", axis);
  return Values{y, b.cast(max_indices(b, x, kernel, window, axis), dtype_attribute(n, "index_element_type"))};
}

template <PoolFn kFn>
Outcome import_adaptive_pool(Builder& b, const Node& n) {
  Value x = n.input(0);
  const Shape sizes = sizes_of(x);
  const Ints counts = fixed_ints(n.input(1));
  const ReduceFn fn = kFn == PoolFn::max ? ReduceFn::max : ReduceFn::mean;
  require(counts.size() == sizes.size(), "the output size {} does not suit {}", counts, x.shape());
  if (std::ranges::count(counts, 1) == std::ssize(counts)) return b.reduce(fn, x, axis_range(2, x.rank()));

  Pool even{kFn, Ints(counts.size(), 1), Window::unit(x.rank() - 2)};
  for (int i = 0; i < std::ssize(counts); ++i) {
    require(counts[i] > 0 && counts[i] <= limits::kUnrolledSteps, "the output size {} is not supported", counts);
    if (sizes[i].is_known() && sizes[i].value() % counts[i] == 0) {
      even.kernel[i] = even.window.strides[i] = sizes[i].value() / counts[i];
      continue;
    }
    Values cells;
    for (int64_t cell = 0; cell < counts[i]; ++cell) {
      const Dim start = floor_div(sizes[i] * cell, counts[i]);
      cells.push_back(
          b.reduce(fn, b.slice(x, i + 2, start, ceil_div(sizes[i] * (cell + 1), counts[i]) - start), {i + 2}));
    }
    x = b.concat(cells, i + 2);
  }
  return element_count(even.kernel) == 1 ? x : b.add(even, x);
}

Outcome import_grid_sample(Builder& b, const Node& n) {
  constexpr Sampling kModes[] = {Sampling::linear, Sampling::nearest, Sampling::cubic};
  return b.add(GridSample{kModes[choice(n, "mode", {"bilinear", "nearest", "bicubic"})],
                          static_cast<Border>(choice(n, "padding_mode", {"zeros", "border", "reflection"})),
                          n.attributes.flag("align_corners")},
               {n.input(0), n.input(1)});
}

}  // namespace

bool gives_pool_indices(const Node& n) {
  return same_letters(n.type, "MaxPool") && n.outputs.size() > 1 && n.outputs[1].is_used();
}

OpConverters spatial_converters() {
  return {{"AdaptiveAvgPool", import_adaptive_pool<PoolFn::average>},
          {"AdaptiveMaxPool", import_adaptive_pool<PoolFn::max>},
          {"AvgPool", import_pool<PoolFn::average>},
          {"Convolution", import_convolution<false>},
          {"ConvolutionBackpropData", import_backprop<false>},
          {"DeformableConvolution", import_deformable_convolution, kStays},
          {"GridSample", import_grid_sample},
          {"GroupConvolution", import_convolution<true>},
          {"GroupConvolutionBackpropData", import_backprop<true>},
          {"MaxPool", import_pool<PoolFn::max>}};
}

}  // namespace opfit::openvino

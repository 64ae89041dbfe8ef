#include "ops/spatial.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/define.h"
#include "ops/rules.h"
#include "support/limits.h"
#include "support/lists.h"

namespace opfit {

using namespace rules;

const OpInfo Conv::info = define<Conv>({.name = "Conv", .min_inputs = 2, .max_inputs = 3});
const OpInfo ConvTranspose::info = define<ConvTranspose>({.name = "ConvTranspose", .min_inputs = 2, .max_inputs = 3});
const OpInfo Pool::info = define<Pool>({.name = "Pool"});
const OpInfo Resize::info = define<Resize>({.name = "Resize"});
const OpInfo GridSample::info = define<GridSample>({.name = "GridSample", .min_inputs = 2, .max_inputs = 2});
const OpInfo Lrn::info = define<Lrn>({.name = "Lrn"});

namespace {

constexpr int64_t kLongestWindow = int64_t{1} << 28;  // keeps the offsets that kernels compute from overflowing

void require_spatial(const Type& x, size_t spatial_rank) {
  require(spatial_rank > 0, "there is no spatial axis");
  require_rank(x, static_cast<int64_t>(spatial_rank) + 2, "the input");
}

void require_sound(const Window& window, const Shape& sizes, const Ints& kernel) {
  for (const size_t count :
       {window.strides.size(), window.dilations.size(), window.before.size(), window.after.size(), kernel.size()}) {
    require(count == sizes.size(), "the window ({}; kernel {}) does not suit {} spatial axes", window, kernel,
            sizes.size());
  }
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    require(window.strides[axis] > 0 && window.dilations[axis] > 0 && kernel[axis] > 0,
            "strides {}, dilations {} and kernel {} must all be positive", window.strides, window.dilations, kernel);
    for (const Dim extent :
         Shape{window.strides[axis], window.dilations[axis], kernel[axis], window.before[axis], window.after[axis]}) {
      require(!extent.is_known() || (extent.value() >= -kLongestWindow && extent.value() <= kLongestWindow),
              "the window ({}; kernel {}) is above the limit of {} cells", window, kernel, kLongestWindow);
    }
  }
}

// Checks the inputs of a Conv or ConvTranspose. Returns the kernel's sizes.
Ints checked_kernel(const Types& in, const Window& window, int64_t groups, bool channels_last) {
  require_number(in[0]);
  for (const Type& other : in) require_same_dtype(in[0], other);
  require_spatial(in[0], window.strides.size());
  require_rank(in[1], in[0].rank(), "the weight tensor");
  require(groups > 0 && may_equal(floor_mod(in[1].shape[0], groups), 0), "the weights {} cannot form {} groups", in[1],
          groups);
  const Shape kernel = spatial_part(in[1].shape, channels_last);
  require(is_known(kernel), "the kernel is {}, but must have a fixed size", kernel);
  return to_ints(kernel);
}

Type convolved(const Types& in, Dim channels_in, Dim channels_out, const Shape& sizes, bool channels_last) {
  require(may_equal(channel_count(in[0].shape, channels_last), channels_in),
          "the weights {} take {} channels, but the input is {}", in[1], channels_in, in[0]);
  if (in.size() > 2) require_shape(in[2], {channels_out}, "the bias");
  return {in[0].dtype, spatial_shape(in[0].shape[0], channels_out, sizes, channels_last)};
}

Type with_spatial_sizes(const Type& x, const Shape& sizes, bool channels_last) {
  return {x.dtype, spatial_shape(x.shape[0], channel_count(x.shape, channels_last), sizes, channels_last)};
}

}  // namespace

int first_spatial_axis(bool channels_last) { return channels_last ? 1 : 2; }

int channel_axis(int rank, bool channels_last) { return channels_last ? rank - 1 : 1; }

Shape spatial_part(const Shape& shape, bool channels_last) {
  require(shape.size() >= 2, "the shape {} lacks a batch and a channel axis", shape);
  return channels_last ? part_of(shape, 1, std::ssize(shape) - 1) : part_of(shape, 2, std::ssize(shape));
}

Dim channel_count(const Shape& shape, bool channels_last) {
  require(shape.size() >= 2, "the shape {} lacks a batch and a channel axis", shape);
  return channels_last ? shape.back() : shape[1];
}

Shape spatial_shape(Dim batch, Dim channels, const Shape& sizes, bool channels_last) {
  Shape shape = joined({batch}, sizes);
  shape.insert(channels_last ? shape.end() : shape.begin() + 1, channels);
  return shape;
}

Window Window::unit(int spatial_rank) {
  require(spatial_rank >= 0, "there is no spatial axis");
  return {Ints(spatial_rank, 1), Ints(spatial_rank, 1), Shape(spatial_rank), Shape(spatial_rank)};
}

bool Window::is_padded() const { return before != Shape(before.size()) || after != Shape(after.size()); }

Window Window::unpadded() const { return {strides, dilations, Shape(strides.size()), Shape(strides.size())}; }

Dim Window::span_of(const Ints& kernel, size_t axis) const {
  return (Dim(checked_at(kernel, axis, "the kernel's shape")) - 1) * dilations[axis] + 1;
}

Window Window::same(const Shape& sizes, const Ints& kernel, bool odd_cell_first) const {
  Window result = unpadded();
  require_sound(result, sizes, kernel);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Dim span = span_of(kernel, axis);
    if (span == 1) continue;
    Dim total = (ceil_div(sizes[axis], strides[axis]) - 1) * strides[axis] + span - sizes[axis];
    if (span.value() < strides[axis]) total = max(total, 0);
    const Dim half = floor_div(total, 2);
    result.before[axis] = odd_cell_first ? total - half : half;
    result.after[axis] = odd_cell_first ? half : total - half;
  }
  return result;
}

Window Window::ceiled(const Shape& sizes, const Ints& kernel) const {
  require_sound(*this, sizes, kernel);
  Window result = *this;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t stride = strides[axis];
    if (stride == 1) continue;
    const Dim span = span_of(kernel, axis);
    const Dim filled = sizes[axis] + before[axis];
    Dim last_start = ceil_div(filled + after[axis] - span, stride) * stride;
    const bool may_start_outside = !is_surely_less(after[axis] + stride - 1, span);
    if (may_start_outside) last_start = min(last_start, floor_div(filled - 1, stride) * stride);
    const Dim needed = last_start + span - filled;
    result.after[axis] = may_start_outside ? max(needed, after[axis]) : needed;
  }
  return result;
}

Shape Window::output_sizes(const Shape& sizes, const Ints& kernel) const {
  require_sound(*this, sizes, kernel);
  require_not_negative(joined(before, after), "the padding");
  Shape result;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Dim slack = sizes[axis] + before[axis] + after[axis] - span_of(kernel, axis);
    result.push_back(floor_div(slack, strides[axis]) + 1);
    require(!is_surely_less(result.back(), sizes[axis] == 0 ? 0 : 1),
            "the window ({}; kernel {}) is larger than the padded input {}", *this, kernel, sizes);
  }
  return result;
}

bool Window::operator==(const Window& other) const = default;

std::string to_string(const Window& window) {
  return fmt::format("strides {} dilations {} pads {} {}", window.strides, window.dilations, window.before,
                     window.after);
}

std::string to_string(PoolFn fn) { return fn == PoolFn::max ? "max" : "average"; }

std::string to_string(Sampling sampling) {
  return std::array{"nearest", "linear", "cubic"}.at(static_cast<size_t>(sampling));
}

std::string to_string(Coordinates coordinates) {
  static constexpr std::array kNames{"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                     "asymmetric", "align_corners",        "tf_half_pixel_for_nn"};
  return kNames.at(static_cast<size_t>(coordinates));
}

std::string to_string(Rounding rounding) {
  return std::array{"floor", "ceil", "round_prefer_floor", "round_prefer_ceil"}.at(static_cast<size_t>(rounding));
}

std::string to_string(Border border) {
  return std::array{"zeros", "border", "reflection"}.at(static_cast<size_t>(border));
}

Type Conv::infer(const Types& in) const {
  const Ints kernel = checked_kernel(in, window, groups, channels_last);
  const Shape sizes = window.output_sizes(spatial_part(in[0].shape, channels_last), kernel);
  return convolved(in, channel_count(in[1].shape, channels_last) * groups, in[1].shape[0], sizes, channels_last);
}

Type ConvTranspose::infer(const Types& in) const {
  const Ints kernel = checked_kernel(in, window, groups, channels_last);
  Shape sizes = spatial_part(in[0].shape, channels_last);
  require_sound(window, sizes, kernel);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Dim uncropped = (sizes[axis] - 1) * window.strides[axis] + window.span_of(kernel, axis);
    sizes[axis] = uncropped - window.before[axis] - window.after[axis];
  }
  require_not_negative(sizes, "the output's size");
  return convolved(in, in[1].shape[0], channel_count(in[1].shape, channels_last) * groups, sizes, channels_last);
}

Type Pool::infer(const Types& in) const {
  const Type& x = in[0];
  (fn == PoolFn::max ? require_number : require_float)(x);
  require_spatial(x, kernel.size());
  return with_spatial_sizes(x, window.output_sizes(spatial_part(x.shape, channels_last), kernel), channels_last);
}

Type Resize::infer(const Types& in) const {
  const Type& x = in[0];
  if (sampling != Sampling::nearest) require_float(x);
  require_spatial(x, sizes.size());
  require_not_negative(sizes, "the new size");
  require(scales.empty() || scales.size() == sizes.size(), "there are {} scales for {} spatial axes", scales.size(),
          sizes.size());
  for (const float scale : scales) require(scale > 0 && std::isfinite(scale), "the scale {} is not positive", scale);
  const Shape old_sizes = spatial_part(x.shape, channels_last);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    require(old_sizes[axis] != 0 || may_equal(sizes[axis], 0), "the empty {} cannot be resized to {}", x, sizes);
    const int64_t length = std::max(old_sizes[axis].low(), sizes[axis].low());
    require(length <= limits::kTensorBytes, "an axis of {} cells is too long to resize", length);
  }
  return with_spatial_sizes(x, sizes, channels_last);
}

Type GridSample::infer(const Types& in) const {
  const Type& x = in[0];
  const Type& grid = in[1];
  require_float(x);
  require_float(grid);
  require(x.rank() >= 3, "the input {} has no spatial axis", x);
  require_rank(grid, x.rank(), "the grid");
  const Shape sizes = spatial_part(grid.shape, true);
  require_shape(grid, spatial_shape(x.shape[0], x.rank() - 2, sizes, true), "the grid");
  require(product(spatial_part(x.shape, false)) != 0, "the empty {} cannot be sampled", x);
  return {x.dtype, spatial_shape(unify(x.shape[0], grid.shape[0]), x.shape[1], sizes, false)};
}

Type Lrn::infer(const Types& in) const {
  require_float(in[0]);
  require(in[0].rank() >= 2, "the input {} has no channel axis", in[0]);
  require(size > 0, "the size is {}, but must be positive", size);
  return in[0];
}

}  // namespace opfit

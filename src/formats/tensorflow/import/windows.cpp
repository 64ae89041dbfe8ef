#include "formats/common/windows.h"

#include "formats/common/arrays.h"
#include "formats/common/image_resize.h"
#include "formats/tensorflow/import/families.h"
#include "support/limits.h"

// Convolutions and pools. A filter is stored as [kernel..., input channels, output channels].
namespace opfit::tensorflow::importing {
namespace {

// The spatial entries of a list that has one for each axis. Those of the batch and the channels must be `neutral`.
Ints spatial_entries(const Node& n, const Ints& list, std::string_view name, int64_t neutral = 1) {
  const bool channels_last = is_channels_last(n);
  const Shape entries = to_shape(list);
  const Shape spatial = spatial_part(entries, channels_last);
  require(entries == spatial_shape(neutral, neutral, spatial, channels_last),
          "its {} are {}; along the batch and the channels only {} is supported", name, list, neutral);
  return to_ints(spatial);
}

Window padded(const Node& n, Window window, const Shape& sizes, const Ints& kernel) {
  const std::string padding = n.attributes.text("padding");
  const Window same = window.same(sizes, kernel);  // also checks the window
  if (padding == "SAME") return same;
  if (padding == "VALID") return window;
  require(padding == "EXPLICIT", "the padding {} is not supported", padding);
  const Ints pairs = n.attributes.integers("explicit_paddings");
  require(pairs.size() == 2 * (sizes.size() + 2), "its explicit_paddings {} do not suit its input", pairs);
  Ints before;
  Ints after;
  for (size_t i = 0; i < pairs.size(); ++i) (i % 2 == 0 ? before : after).push_back(pairs[i]);
  window.before = to_shape(spatial_entries(n, before, "explicit_paddings", 0));
  window.after = to_shape(spatial_entries(n, after, "explicit_paddings", 0));
  return window;
}

// The window of a convolution over a tensor of this shape.
Window convolution_window(const Node& n, const Shape& input, const Ints& kernel) {
  Window window = Window::unit(static_cast<int>(kernel.size()));
  window.strides = spatial_entries(n, n.attributes.integers("strides"), "strides");
  if (n.attributes.has("dilations"))
    window.dilations = spatial_entries(n, n.attributes.integers("dilations"), "dilations");
  return padded(n, window, spatial_part(input, is_channels_last(n)), kernel);
}

Ints kernel_of(Value filter) {
  require(filter.rank() >= 3, "its filter has rank {}", filter.rank());
  return to_ints(Shape(filter.shape().begin(), filter.shape().end() - 2));
}

Value core_weights(Builder& b, Value filter, bool channels_last) {
  const int rank = filter.rank();
  const Perm outputs_first = Perm::moving(rank, rank - 1, 0);
  return b.transpose(filter, channels_last ? outputs_first : outputs_first.then(Perm::to_channels_first(rank)));
}

Value convolved(Builder& b, const Node& n, Value x, Value filter, int64_t groups) {
  const bool channels_last = is_channels_last(n);
  const Conv op{convolution_window(n, x.shape(), kernel_of(filter)), groups, channels_last};
  return b.add(op, {x, core_weights(b, filter, channels_last)});
}

// There are groups if the filter has fewer input channels than the input.
Outcome import_convolution(Builder& b, const Node& n) {
  const Dim channels = channel_count(n.input(0).shape(), is_channels_last(n));
  const Dim groups = floor_div(channels, n.input(1).dim(-2));
  return convolved(b, n, n.input(0), n.input(1), groups.is_known() ? groups.value() : 1);
}

Outcome import_depthwise_convolution(Builder& b, const Node& n) {
  const Value filter = n.input(1);
  const Value merged = b.reshape(filter, {filter.dim(0), filter.dim(1), 1, filter.dim(2) * filter.dim(3)});
  return convolved(b, n, n.input(0), merged, filter.dim(2).value());
}

// The gradient of a convolution, whose input had the shape that the first operand gives.
Outcome import_transposed_convolution(Builder& b, const Node& n) {
  const Value filter = n.input(1);
  const Value x = n.input(2);
  const bool channels_last = is_channels_last(n);
  const Ints kernel = kernel_of(filter);
  Shape shape = b.to_dims(n.input(0), true);
  if (shape.size() == kernel.size()) shape = spatial_shape(x.dim(0), filter.dim(-2), shape, channels_last);
  if (!may_equal(channel_count(shape, channels_last), filter.dim(-2))) return refuse("groups are not supported");

  Window window = convolution_window(n, shape, kernel);
  const Shape wanted = spatial_part(shape, channels_last);
  const Shape given = spatial_part(x.shape(), channels_last);
  require(given.size() == kernel.size(), "its filter {} does not suit {}", filter.type(), x.type());
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const Dim reach = (given[axis] - 1) * window.strides[axis] + window.span_of(kernel, axis);
    window.after[axis] = reach - window.before[axis] - wanted[axis];
  }
  return b.add(ConvTranspose{window, 1, channels_last}, {x, core_weights(b, filter, channels_last)});
}

// MaxPoolV2 has the sizes and strides as operands.
Pool pool_of(const Node& n, PoolFn fn) {
  const auto list = [&](size_t index, std::string_view name) {
    return spatial_entries(n, n.optional_input(index) ? constant_ints(n, index) : n.attributes.integers(name), name);
  };
  const bool channels_last = is_channels_last(n);
  const Ints kernel = list(1, "ksize");
  Window window = Window::unit(static_cast<int>(kernel.size()));
  window.strides = list(2, "strides");
  return {fn, kernel, padded(n, window, spatial_part(n.input(0).shape(), channels_last), kernel), channels_last};
}

template <PoolFn Fn>
Outcome import_pool(Builder& b, const Node& n) {
  return b.add(pool_of(n, Fn), n.input(0));
}

// An index counts the elements of one image, or of the whole batch.
Outcome import_max_pool_with_argmax(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Pool op = pool_of(n, PoolFn::max);
  const Value largest = b.add(op, x);
  const Value planes = b.transpose(x, Perm::to_channels_first(4));
  const Value cells = b.transpose(max_indices(b, planes, op.kernel, op.window, 2), Perm::to_channels_last(4));
  Value indices = b.plus(b.times(cells, b.dim(x.dim(3))), b.iota(x.dim(3)));
  if (n.attributes.flag("include_batch_in_index")) {
    indices = b.plus(indices, b.times(positions(b, x.dim(0), 0, 4), b.dim(x.dim(1) * x.dim(2) * x.dim(3))));
  }
  return Values{largest, b.cast(indices, type_attribute(n, "Targmax", DType::int64))};
}

// Patches that tile the image are a reshuffle. Otherwise each cell of the patch is a strided slice.
Outcome import_extract_image_patches(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Ints kernel = spatial_entries(n, n.attributes.integers("ksizes"), "ksizes");
  Window window = Window::unit(2);
  window.strides = spatial_entries(n, n.attributes.integers("strides"), "strides");
  window.dilations = spatial_entries(n, n.attributes.integers("rates"), "rates");
  window = padded(n, window, spatial_part(x.shape(), true), kernel);
  const Shape out = window.output_sizes(spatial_part(x.shape(), true), kernel);
  const Value image = pad_spatially(b, x, window, true);
  if (kernel == window.strides && window.dilations == Ints{1, 1}) {
    const Value covered = b.slice(b.slice(image, 1, 0, out[0] * kernel[0]), 2, 0, out[1] * kernel[1]);
    const Value rows = b.reshape(covered, {x.dim(0) * out[0], kernel[0], out[1], kernel[1] * x.dim(3)});
    return b.reshape(b.transpose(rows, {0, 2, 1, 3}), {x.dim(0), out[0], out[1], x.dim(3) * kernel[0] * kernel[1]});
  }
  const int64_t count = element_count(kernel);
  require(count <= limits::kUnrolledSteps, "a patch has {} cells; at most {} are allowed", count,
          limits::kUnrolledSteps);
  Values cells;
  for (int64_t cell = 0; cell < count; ++cell) {
    const Range rows{cell / kernel[1] * window.dilations[0], out[0], window.strides[0]};
    const Range columns{cell % kernel[1] * window.dilations[1], out[1], window.strides[1]};
    cells.push_back(b.add(Slice{{Range::whole(x.dim(0)), rows, columns, Range::whole(x.dim(3))}}, image));
  }
  return b.concat(cells, 3);
}

// (image, optional new size, mirror paddings, filter), as optimize_for_inference writes it.
template <bool Resizes>
Outcome import_padded_convolution(Builder& b, const Node& n) {
  Value x = n.input(0);
  if (Resizes) {
    const Attributes options{{"align_corners", n.attributes.flag("resize_align_corners")}};
    x = resize_image(b, image_resize(options, Sampling::linear, b.to_dims(n.input(1), true)), x);
  }
  const auto [before, after] = paired_dims(b, n.input(Resizes ? 2 : 1));
  return convolved(b, n, b.pad(x, before, after, mirror_mode(n)), n.input(Resizes ? 3 : 2), 1);
}

}  // namespace

CheckedConverters window_converters() {
  constexpr std::string_view kConvolution = "strides padding explicit_paddings data_format dilations use_cudnn_on_gpu";
  constexpr std::string_view kPool = "ksize strides padding explicit_paddings data_format";
  return {
      {"AvgPool", import_pool<PoolFn::average>, kPool},
      {"AvgPool3D", import_pool<PoolFn::average>, kPool},
      {"Conv2D", import_convolution, kConvolution},
      {"Conv2DBackpropInput", import_transposed_convolution, kConvolution},
      {"Conv3D", import_convolution, kConvolution},
      {"Conv3DBackpropInputV2", import_transposed_convolution, kConvolution},
      {"DepthwiseConv2dNative", import_depthwise_convolution, kConvolution},
      {"ExtractImagePatches", import_extract_image_patches, "ksizes strides rates padding"},
      {"FusedPadConv2D", import_padded_convolution<false>, "mode strides padding"},
      {"FusedResizeAndPadConv2D", import_padded_convolution<true>, "resize_align_corners mode strides padding"},
      {"MaxPool", import_pool<PoolFn::max>, kPool},
      {"MaxPool3D", import_pool<PoolFn::max>, kPool},
      {"MaxPoolV2", import_pool<PoolFn::max>, "padding data_format"},
      {"MaxPoolWithArgmax", import_max_pool_with_argmax, "ksize strides padding include_batch_in_index"},
  };
}

}  // namespace opfit::tensorflow::importing

#include <algorithm>
#include <cmath>
#include <utility>

#include "formats/common/arrays.h"
#include "formats/common/nearest.h"
#include "formats/openvino/gaps.h"
#include "formats/openvino/infinity.h"
#include "formats/openvino/lower/patterns.h"
#include "formats/openvino/nearest_cell.h"
#include "ops/shared_weights.h"
#include "support/limits.h"

namespace opfit::openvino {
namespace {

void require_channels_first(bool channels_last, Value x) {
  require(!channels_last, "OpenVINO IR needs channels first");
  require(x.rank() >= 3 && x.rank() <= 5, "the input has {} spatial axes; OpenVINO IR allows 1 to 3", x.rank() - 2);
}

Shape sizes_of(Value x) { return spatial_part(x.shape(), false); }

bool has_fixed_padding(const Window& window) { return is_known(window.before) && is_known(window.after); }

Attributes padding(const Window& window, const char* auto_pad = "explicit") {
  return {{"strides", window.strides},
          {"pads_begin", to_ints(window.before)},
          {"pads_end", to_ints(window.after)},
          {"auto_pad", auto_pad}};
}

// IR's padding attributes for a window. Nothing if the padding depends on the input's size in a way that IR cannot
// express.
std::optional<Attributes> padding_of(const Window& window, const Shape& sizes, const Ints& kernel) {
  if (has_fixed_padding(window)) return padding(window);
  const Window bare = window.unpadded();
  if (window == bare.same(sizes, kernel)) return padding(bare, "same_upper");
  if (window == bare.same(sizes, kernel, true)) return padding(bare, "same_lower");
  return std::nullopt;
}

Value grouped(Lowering& b, Value weights, int64_t groups) {
  if (groups == 1) return weights;
  Shape shape = weights.shape();
  shape[0] = floor_div(shape[0], groups);
  shape.insert(shape.begin(), groups);
  return b.reshape(weights, shape);
}

Value with_bias(Lowering& b, Value x, Value bias) { return bias ? b.plus(x, b.along_axis(bias, 1, x.rank())) : x; }

// If its weights are not constant, OpenVINO can lose a 1x1 convolution's stride: when it moves a single filter's stride
// to the layers before, and when it turns a convolution of transposed or reshaped values into a MatMul.
bool may_lose_stride(const Node& n) {
  const Value weights = n.input(1);
  if (weights.is_constant() || sizes_of(weights) != Shape(weights.rank() - 2, 1)) return false;
  Value x = n.input(0);
  while (x.made_by<Dequantize>() || x.made_by<Reinterpret>()) x = x.producer()->input(0);
  return weights.dim(0) == 1 || x.made_by<Transpose>() || x.made_by<Reshape>();
}

Outcome lower_stride_as_slice(Lowering& b, const Conv& op, const Node& n) {
  if (!b.options().has_gap(gap::kPointwiseStride)) return Outcome::no_match();
  const Window unit = Window::unit(op.window.rank());
  if (op.channels_last || op.window.strides == unit.strides || !may_lose_stride(n)) return Outcome::no_match();
  real_result(n);
  Values inputs = n.inputs;
  inputs[0] = pad_spatially(b, inputs[0], op.window, false);
  for (int i = 0; i < unit.rank(); ++i) {
    inputs[0] = b.slice(inputs[0], i + 2, Range{0, n.output().dim(i + 2), op.window.strides[i]});
  }
  Conv dense = op;
  dense.window = unit;
  return b.add(dense, inputs);
}

// With AVX-512, a strided convolution is wrong on a single-channel input that is narrower than the kernel. There is
// then only one window along that axis, so the stride can be set to 1.
Outcome lower_single_window(Lowering& b, const Conv& op, const Node& n) {
  if (!b.options().has_gap(gap::kSingleWindowStride)) return Outcome::no_match();
  const Value x = n.input(0);
  if (op.channels_last || x.dim(1) != 1 || op.window.strides.back() == 1 || n.output().shape().back() != 1) {
    return Outcome::no_match();
  }
  const Dim reach = op.window.span_of(to_ints(sizes_of(n.input(1))), op.window.rank() - 1);
  const Dim after = reach - op.window.before.back() - x.shape().back();
  if (!after.is_known() || after.value() < 0) return Outcome::no_match();
  Conv single = op;
  single.window.strides.back() = 1;
  single.window.after.back() = after;
  return b.add(single, n.inputs);
}

Outcome lower_conv(Lowering& b, const Conv& op, const Node& n) {
  Value x = n.input(0);
  require_channels_first(op.channels_last, x);
  const Type& type = real_result(n);
  std::optional<Attributes> attributes = padding_of(op.window, sizes_of(x), to_ints(sizes_of(n.input(1))));
  if (!attributes) {
    x = pad_spatially(b, x, op.window, false);
    attributes = padding(op.window.unpadded());
  }
  attributes->set({"dilations", op.window.dilations});
  const Value sums = emit(b, {op.groups == 1 ? "Convolution" : "GroupConvolution"},
                          {x, grouped(b, n.input(1), op.groups)}, type, *attributes);
  return with_bias(b, sums, n.optional_input(2));
}

// The CPU device caches packed weights by their address and shape, so it would reuse those of a Convolution that shares
// them. A Transpose, which it folds while loading, gives them an address of their own.
Value set_apart(Lowering& b, Value weights) {
  if (!b.options().has_gap(gap::kSharedSquareWeights)) return weights;
  if (!weights.is_constant() || !is_shared(weights) || weights.dim(0) != weights.dim(1)) return weights;
  const Transpose swap{Perm::swapping(weights.rank(), 0, 1)};
  return b.add_verbatim(swap, {b.add(swap, weights)})[0];
}

Outcome lower_conv_transpose(Lowering& b, const ConvTranspose& op, const Node& n) {
  const Value x = n.input(0);
  require_channels_first(op.channels_last, x);
  Shape sizes = spatial_part(real_result(n).shape, false);
  Window crop = op.window;
  Ints output_padding(crop.rank(), 0);
  Shape more_before(crop.rank(), 0);  // what the layer cannot do is left to a Pad
  Shape more_after(crop.rank(), 0);
  for (int i = 0; i < crop.rank(); ++i) {
    if (!crop.before[i].is_known() || crop.before[i].value() < 0) more_before[i] = -std::exchange(crop.before[i], 0);
    if (!crop.after[i].is_known() || crop.after[i].value() <= -crop.strides[i]) {
      more_after[i] = -std::exchange(crop.after[i], 0);
    } else if (crop.after[i].value() < 0) {
      output_padding[i] = -std::exchange(crop.after[i], 0).value();
    }
    sizes[i] = sizes[i] - more_before[i] - more_after[i];
  }
  Attributes attributes = padding(crop);
  attributes.set({"dilations", crop.dilations});
  attributes.set({"output_padding", output_padding});
  const Value sums = emit(b, {op.groups == 1 ? "ConvolutionBackpropData" : "GroupConvolutionBackpropData"},
                          {x, grouped(b, set_apart(b, n.input(1)), op.groups)},
                          x.type().with_shape(spatial_shape(x.dim(0), n.output().dim(1), sizes, false)), attributes);
  return with_bias(b, pad_spatially(b, sums, {.before = more_before, .after = more_after}, false), n.optional_input(2));
}

// Fixed padding that, with rounding_type "ceil", is equivalent to the window's. IR's "ceil" keeps a window that starts
// in the padding, so only padding too narrow for that is tried.
std::optional<Window> before_ceiling(const Window& window, const Shape& sizes, const Ints& kernel) {
  if (!is_known(window.before)) return std::nullopt;
  Window fixed = window.unpadded();
  fixed.before = window.before;
  for (int i = 0; i < window.rank(); ++i) {
    const int64_t most = std::min(window.span_of(kernel, i).value() - window.strides[i], limits::kUnrolledSteps);
    while (fixed.after[i].value() <= most && fixed.ceiled(sizes, kernel).after[i] != window.after[i]) {
      fixed.after[i] = fixed.after[i] + 1;
    }
    if (fixed.after[i].value() > most) return std::nullopt;
  }
  return fixed;
}

bool is_smaller_than_window(const Shape& sizes, const Pool& op) {
  for (int i = 0; i < op.window.rank(); ++i) {
    if (sizes[i].is_known() && sizes[i].value() < op.window.span_of(op.kernel, i).value()) return true;
  }
  return false;
}

template <bool kIsNewer>
Outcome lower_pool(Lowering& b, const Pool& op, const Node& n) {
  Value x = n.input(0);
  require_channels_first(op.channels_last, x);
  const Type& type = real_result(n);
  const bool is_max = op.fn == PoolFn::max;
  if (!kIsNewer && op.window.dilations != Ints(op.window.rank(), 1)) return Outcome::no_match();

  // With a dynamic shape, OpenVINO checks that the window fits before it has worked out "same" padding.
  const bool needs_pad = is_max && !has_fixed_padding(op.window) && is_smaller_than_window(sizes_of(x), op);
  std::optional<Attributes> attributes;
  std::optional<Window> fixed;
  if (!needs_pad) {
    attributes = padding_of(op.window, sizes_of(x), op.kernel);
    if (!attributes) fixed = before_ceiling(op.window, sizes_of(x), op.kernel);
  }
  if (fixed) attributes = padding(*fixed);
  if (!attributes) {
    if (!is_max) return refuse("the padding depends on the input's size in a way that OpenVINO IR cannot say");
    x = pad_spatially(b, x, op.window, false, -kInfinity);
    attributes = padding(op.window.unpadded());
  }
  attributes->set({"kernel", op.kernel});
  attributes->set({"rounding_type", fixed ? "ceil" : "floor"});
  if (kIsNewer) attributes->set({"dilations", op.window.dilations});
  if (!is_max) {
    // OpenVINO would fuse a Pad into the pool, and then count the overhanging cells. A Maximum keeps them apart.
    if (x.made_by<Pad>() && !has_fixed_padding(op.window) && b.options().has_gap(gap::kPadBeforeAveragePool)) {
      x = b.maximum(x, std::numeric_limits<float>::lowest());
    }
    attributes->set({"exclude-pad", true});
    return emit(b, {"AvgPool", kIsNewer ? 16 : 1}, {x}, type, *attributes);
  }
  const auto pooled = [&](Value values) {
    if (!kIsNewer) return emit(b, {"MaxPool"}, {values}, type, *attributes);
    attributes->set({"index_element_type", "i64"});
    attributes->set({"axis", 0});
    return emit_node(b, {"MaxPool", 8}, {values}, {type, type.with_dtype(DType::int64)}, *attributes).output();
  };
  return may_be_infinite(n.input(0)) ? keeping_infinity(b, x, pooled) : pooled(x);
}

// Whether the input and output sizes alone determine the sampling positions, so that the scales can be left out.
bool needs_no_scales(const Resize& op, const Shape& from) {
  if (op.scales.empty()) return true;
  if (is_known(from)) return false;
  for (size_t i = 0; i < from.size() && op.coordinates != Coordinates::align_corners; ++i) {
    const float scale = op.scales[i];
    if (scale != std::floor(scale) || op.sizes[i] != from[i] * static_cast<int64_t>(scale)) return false;
  }
  return true;
}

// The output sizes that OpenVINO computes from scales. It adds a small epsilon to each scale, so a long axis comes out
// too long.
Shape scaled_sizes(const Resize& op, const Shape& from) {
  Shape sizes;
  for (size_t i = 0; i < from.size(); ++i) {
    if (!from[i].is_known()) {
      sizes.push_back(Dim::symbol());
      continue;
    }
    const int64_t size = scaled_length(from[i].value(), op.scales[i] + kScaleSlack);
    const bool reads_alike = op.coordinates != Coordinates::align_corners && op.sizes[i].high() > 1;
    require(
        (op.sizes[i] == size || (reads_alike && op.sizes[i].high() < size)) && (from[i] != size || op.scales[i] == 1),
        "OpenVINO cannot resize {} cells to {} with the scale {}", from[i], op.sizes[i], op.scales[i]);
    sizes.emplace_back(size);
  }
  return sizes;
}

template <int kOpset>
Outcome lower_resize(Lowering& b, const Resize& op, const Node& n) {
  const Value x = n.input(0);
  require_channels_first(op.channels_last, x);
  const Type& type = n.output().type();
  const bool is_nearest = op.sampling == Sampling::nearest;
  if (!x.is_float()) {
    if (x.is_quantized()) return b.convert(b.add(op, b.dequantize(x)), type.encoding());
    if (!is_nearest || byte_size(x.dtype()) > 2) return refuse("OpenVINO would interpolate {} in float32", x.dtype());
    return b.cast(b.add(op, b.cast(x, DType::float32)), x.dtype());
  }
  if (x.rank() == 3) {  // its kernels are for images and volumes
    Resize flat = op;
    flat.sizes.insert(flat.sizes.begin(), 1);
    if (!flat.scales.empty()) flat.scales.insert(flat.scales.begin(), 1);
    return b.squeeze(b.add(flat, b.unsqueeze(x, {2})), {2});
  }
  if (op.antialias && !is_nearest) return refuse("OpenVINO IR has no such antialiasing filter");
  if (op.sampling == Sampling::cubic && (op.exclude_outside || x.rank() != 4)) {
    return refuse("OpenVINO IR resizes cubically only images, and repeats their edges");
  }
  const bool is_centred = op.coordinates == Coordinates::half_pixel_symmetric;
  if (is_centred && !op.scales.empty()) return refuse("OpenVINO IR has no half_pixel_symmetric coordinates");

  if (!reads_same_cells(op, x.shape(), nearest_cell)) return refuse("OpenVINO rounds some positions to another cell");
  const bool by_scales = !needs_no_scales(op, sizes_of(x));
  const int count = x.rank() - 2;
  const Value sizes = by_scales && !is_known(op.sizes) ? b.ints(Ints(count, 1)) : b.dims(op.sizes);
  const Value factors = b.constant(Tensor::of_floats(by_scales ? op.scales : Floats(count, 1)));
  Values inputs{x, sizes, factors, b.ints(axis_range(2, x.rank()))};
  if (kOpset >= 11) inputs.erase(inputs.begin() + (by_scales ? 1 : 2));
  const Ints none(x.rank(), 0);
  const Shape made = by_scales ? scaled_sizes(op, sizes_of(x)) : op.sizes;
  const Value y =
      emit(b, {"Interpolate", kOpset}, inputs, type.with_shape(spatial_shape(x.dim(0), x.dim(1), made, false)),
           {{"mode", op.sampling == Sampling::linear ? "linear_onnx" : to_string(op.sampling)},
            {"shape_calculation_mode", by_scales ? "scales" : "sizes"},
            {"coordinate_transformation_mode", to_string(is_centred ? Coordinates::half_pixel : op.coordinates)},
            {"nearest_mode", to_string(op.rounding)},
            {"antialias", false},
            {"pads_begin", none},
            {"pads_end", none},
            {"cube_coeff", op.cubic_a}});
  Slice crop;
  for (const Dim size : type.shape) crop.ranges.push_back(Range::whole(size));
  return b.add(crop, y);
}

Outcome lower_grid_sample(Lowering& b, const GridSample& op, const Node& n) {
  if (n.input(0).rank() != 4) return refuse("the input has rank {}; OpenVINO IR allows only 4", n.input(0).rank());
  const char* mode = op.sampling == Sampling::nearest  ? "nearest"
                     : op.sampling == Sampling::linear ? "bilinear"
                                                       : "bicubic";
  return emit(b, {"GridSample", 9}, n.inputs, real_result(n),
              {{"align_corners", op.align_corners}, {"mode", mode}, {"padding_mode", to_string(op.border)}});
}

Outcome lower_lrn(Lowering& b, const Lrn& op, const Node& n) {
  const Value x = n.input(0);
  if (op.channels_last) return refuse("OpenVINO IR needs channels first");
  if (op.size % 2 == 0) return refuse("the size is {}; OpenVINO computes only odd ones", op.size);
  if (x.rank() != 4) return b.reshape(b.add(op, b.reshape(x, {x.dim(0), x.dim(1), -1, 1})), x.shape());
  if (op.bias != std::floor(op.bias)) {  // the CPU device drops the fraction
    if (op.bias < 0) return refuse("the bias is {}; OpenVINO computes only whole or positive ones", op.bias);
    return b.times(b.add(Lrn{op.size, op.alpha / op.bias, op.beta, 1}, x), std::pow(op.bias, -op.beta));
  }
  return emit(b, {"LRN"}, {x, b.ints({1})}, real_result(n),
              {{"alpha", op.alpha}, {"beta", op.beta}, {"bias", op.bias}, {"size", op.size}});
}

}  // namespace

LoweringPatterns spatial_patterns() {
  return {lowering_pattern<Conv, lower_stride_as_slice>(),
          lowering_pattern<Conv, lower_single_window>(),
          lowering_pattern<Conv, lower_conv>(),
          lowering_pattern<ConvTranspose, lower_conv_transpose>(),
          lowering_pattern<Pool, lower_pool<false>>(),
          lowering_pattern<Pool, lower_pool<true>>(),
          lowering_pattern<Resize, lower_resize<4>>(),
          lowering_pattern<Resize, lower_resize<11>>(),
          lowering_pattern<GridSample, lower_grid_sample>(),
          lowering_pattern<Lrn, lower_lrn>()};
}

}  // namespace opfit::openvino

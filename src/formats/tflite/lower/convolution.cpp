#include <algorithm>

#include "formats/common/arrays.h"
#include "formats/tflite/lower/families.h"
#include "formats/tflite/lower/weights.h"

namespace opfit::tflite::patterns {
namespace {

Shape sizes_of(Value image) { return spatial_part(image.shape(), true); }

// "VALID" or "SAME", if that places the windows as `window` does; otherwise null. Trailing padding matters only in how
// many windows it allows.
const char* padding_name(const Window& window, const Shape& sizes, const Ints& kernel) {
  if (!window.is_padded()) return "VALID";
  const Shape counts = window.output_sizes(sizes, kernel);
  bool valid = true;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Dim slack = sizes[axis] - window.span_of(kernel, axis);
    valid = valid && window.before[axis] == 0 && counts[axis] == floor_div(slack, window.strides[axis]) + 1;
  }
  if (valid) return "VALID";
  const Window same = window.same(sizes, kernel);
  if (window == same || (window.before == same.before && counts == same.output_sizes(sizes, kernel))) return "SAME";
  return nullptr;
}

Attributes window_options(const Window& window, const char* padding) {
  Attributes options{{"padding", padding}};
  const std::string_view axes = window.rank() == 3 ? "dhw" : "hw";
  // If any axis is dilated, the legality check must see the factors of all.
  const bool is_dilated = window.dilations != Ints(window.rank(), 1);
  for (int axis = 0; axis < window.rank(); ++axis) {
    options.set({fmt::format("stride_{}", axes[axis]), window.strides[axis]});
    if (!is_dilated) continue;
    options.set({fmt::format("dilation_{}_factor", axes[axis]), window.dilations[axis]});
  }
  return options;
}

Value emit_layer(Lowering& b, std::string_view op, const Values& inputs, const Shape& shape, const Layer& layer,
                 const Node& n, Attributes options) {
  const Type type{layer.result.dtype, shape, layer.result.quantization};
  return b.convert(b.emit(op, inputs, type, std::move(options)), n.output().encoding());
}

Outcome emit_conv(Lowering& b, const Conv& op, const Node& n, const char* activation, bool rounds_again) {
  Value x = n.input(0);
  Value weights = n.input(1);
  const Ints kernel = to_ints(sizes_of(weights));
  WeightRules rules{.op = "CONV_2D", .hybrid = op.dynamic && op.groups == 1, .rounds_again = rounds_again};
  const bool depthwise = x.rank() == 4 && op.groups > 1 && weights.dim(-1) == 1;
  if (x.rank() == 5 && op.channels_last) {
    if (op.groups != 1) return refuse("there are {} groups; CONV_3D has only one", op.groups);
    expect_one_dtype("CONV_3D", n, kFloat);
    rules = {.op = "CONV_3D", .channel_axis = 4};
    weights = b.transpose(weights, Perm::moving(5, 0, 4));
  } else {
    expect_image(rules.op, x, op.channels_last);
  }
  if (depthwise) {
    rules = {"DEPTHWISE_CONV_2D", 3, op.dynamic, true, rounds_again};
    weights = b.transpose(weights, Perm::swapping(4, 0, 3));
  }

  const char* padding = padding_name(op.window, sizes_of(x), kernel);
  Layer layer = prepare_layer(b, n, x, weights, rules);
  if (!padding) layer.x = pad_spatially(b, layer.x, op.window, true);
  Attributes options = window_options(op.window, padding ? padding : "VALID");
  options.set({"fused_activation_function", activation});
  if (depthwise) options.set({"depth_multiplier", weights.dim(3).value() / op.groups});
  return emit_layer(b, rules.op, {layer.x, layer.weights, layer.bias}, n.output().shape(), layer, n,
                    std::move(options));
}

Outcome lower_conv(Lowering& b, const Conv& op, const Node& n) { return emit_conv(b, op, n, kNoActivation, false); }

Outcome lower_conv_with_rounded_weights(Lowering& b, const Conv& op, const Node& n) {
  if (!n.input(0).is_quantized()) return Outcome::no_match();
  return emit_conv(b, op, n, kNoActivation, true);
}

// Whether the padding is TRANSPOSE_CONV's SAME: the output is `stride` times the input, and the excess is cropped
// evenly.
bool crops_as_same(const Window& window, const Ints& kernel) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t excess = kernel[axis] - window.strides[axis];
    if (excess < 0 || window.before[axis] != excess / 2 || window.after[axis] != excess - excess / 2) return false;
  }
  return true;
}

template <bool kRoundsAgain>
Outcome lower_conv_transpose(Lowering& b, const ConvTranspose& op, const Node& n) {
  constexpr std::string_view kName = "TRANSPOSE_CONV";
  if (kRoundsAgain && !n.input(0).is_quantized()) return Outcome::no_match();
  expect_image(kName, n.input(0), op.channels_last);
  if (op.groups != 1) return refuse("there are {} groups; {} has only one", op.groups, kName);
  if (op.window.dilations != Ints{1, 1}) return refuse("dilations are {}; {} has none", op.window.dilations, kName);
  const Ints kernel = to_ints(sizes_of(n.input(1)));
  const Value weights = b.transpose(n.input(1), Perm::swapping(4, 0, 3));
  const Layer layer = prepare_layer(b, n, n.input(0), weights, {.op = kName, .rounds_again = kRoundsAgain});
  const auto emit = [&](Value x, const Shape& shape, const char* padding) {
    return emit_layer(b, kName, {int32_list(b, shape), layer.weights, x, layer.bias}, shape, layer, n,
                      window_options(op.window, padding));
  };
  if (crops_as_same(op.window, kernel)) return emit(layer.x, n.output().shape(), "SAME");

  // Otherwise use VALID, and crop. VALID can extend the output by less than `stride` at the end; any further extension
  // comes from padding the input with zeros.
  Shape zeros_before;
  Shape zeros_after;
  Shape whole = n.output().shape();
  Slice crop{{Range::whole(whole[0]), {}, {}, Range::whole(whole[3])}};
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t stride = op.window.strides[axis];
    const Dim added = max(-op.window.after[axis], 0);
    zeros_before.push_back(ceil_div(max(-op.window.before[axis], 0), stride));
    zeros_after.push_back(floor_div(added, stride));
    crop.ranges[axis + 1] = {op.window.before[axis] + zeros_before.back() * stride, whole[axis + 1]};
    whole[axis + 1] = (layer.x.dim(axis + 1) + zeros_before.back() - 1) * stride + kernel[axis] + added;
  }
  return b.add(crop,
               emit(pad_spatially(b, layer.x, {.before = zeros_before, .after = zeros_after}, true), whole, "VALID"));
}

Outcome lower_pool(Lowering& b, const Pool& op, const Node& n) { return build_pool(b, op, n, kNoActivation); }

}  // namespace

Outcome build_conv(Lowering& b, const Conv& op, const Node& n, const char* activation) {
  return emit_conv(b, op, n, activation, false);
}

Outcome build_pool(Lowering& b, const Pool& op, const Node& n, const char* activation) {
  const std::string_view name = op.fn == PoolFn::max ? "MAX_POOL_2D" : "AVERAGE_POOL_2D";
  const Value x = n.input(0);
  expect_image(name, x, op.channels_last);
  if (op.window.dilations != Ints{1, 1}) return refuse("dilations are {}; {} has none", op.window.dilations, name);
  const char* padding = padding_name(op.window, sizes_of(x), op.kernel);
  if (!padding) {
    return refuse("the padding is {} before and {} after; {} has only SAME and VALID", op.window.before,
                  op.window.after, name);
  }
  if (op.fn == PoolFn::max && is_among(x.type(), kBytes)) {  // the 8-bit kernel needs a scale; float32 is exact
    return b.cast(b.add(op, b.cast(x, DType::float32)), x.dtype());
  }
  expect_one_dtype(name, n, kFloat | kQuantized);
  Attributes options = window_options(op.window, padding);
  options.set({"filter_height", op.kernel[0]});
  options.set({"filter_width", op.kernel[1]});
  options.set({"fused_activation_function", activation});
  const Value pooled = b.emit(name, {x}, x.type().with_shape(n.output().shape()), std::move(options));
  return b.convert(pooled, n.output().encoding());
}

LoweringPatterns convolution_patterns() {
  return {lowering_pattern<Conv, lower_conv>(), lowering_pattern<Conv, lower_conv_with_rounded_weights>(),
          lowering_pattern<ConvTranspose, lower_conv_transpose<false>>(),
          lowering_pattern<ConvTranspose, lower_conv_transpose<true>>(), lowering_pattern<Pool, lower_pool>()};
}

}  // namespace opfit::tflite::patterns

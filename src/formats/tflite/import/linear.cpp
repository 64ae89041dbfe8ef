#include <algorithm>

#include "formats/common/operands.h"
#include "formats/tflite/blockwise.h"
#include "formats/tflite/import/operands.h"
#include "ops/block_quantized.h"

// Layers with weights.
namespace opfit::tflite::importing {
namespace {

bool is_hybrid(Value x, Value weights) { return x.is_float() && weights.is_quantized(); }

// The kernels add the raw bias to their integer accumulators. So its real scale is the input's scale times the weights'
// scale, whatever the file says.
Value integer_bias(Builder& b, Value bias, Value x, Value weights) {
  require(is_integer(bias.dtype()), "its bias is {}, but its input is quantized", bias.dtype());
  Floats scales = weights.quantization().scales;
  for (float& scale : scales) scale *= x.quantization().scale();
  bias = reinterpreted(b, bias, {});
  if (bias.dtype() == DType::int64 && bias.is_constant() &&
      bias.constant().cast(DType::int32).ints() == bias.constant().ints()) {
    bias = b.cast(bias, DType::int32);
  }
  return reinterpreted(b, bias, Quantization::per_axis(scales, Ints(scales.size(), 0), 0));
}

// `weights` are in core's order of axes; `bias` may be null.
Value add_layer(Builder& b, const Node& n, const Op& op, Value x, Value weights, Value bias) {
  require(x.is_float() || (x.is_quantized() && weights.is_quantized() && n.output().is_quantized()),
          "it takes {} and {} to {}, and not all have scales", x.dtype(), weights.dtype(), n.output().dtype());
  Values inputs{x, x.is_float() ? b.convert(hybrid_weights(b, weights), x.encoding()) : weights};
  if (bias && bias.type().count() != 0) {
    const std::string name = bias.name();
    bias = b.reshape(bias, {-1});
    bias = x.is_float() ? b.convert(bias, x.encoding()) : integer_bias(b, bias, x, weights);
    if (bias.is_constant() && bias.name().empty()) bias.data().name = name;
    inputs.push_back(bias);
  }
  return fused(b, n, b.add(op, inputs, result_of(n)));
}

Window window_of(const Node& n, std::initializer_list<char> axes) {
  Window window = Window::unit(static_cast<int>(axes.size()));
  for (size_t i = 0; const char axis : axes) {
    window.strides[i] = n.attributes.integer(fmt::format("stride_{}", axis));
    window.dilations[i++] = n.attributes.integer(fmt::format("dilation_{}_factor", axis), 1);
  }
  return window;
}

Value convolve(Builder& b, const Node& n, Value weights, const Window& window, int64_t groups) {
  const Value x = n.input(0);
  const Conv op{.window = padded(window, n.attributes.text("padding"), x, kernel_of(weights)),
                .groups = groups,
                .channels_last = true,
                .dynamic = is_hybrid(x, weights)};
  return add_layer(b, n, op, x, weights, n.optional_input(2));
}

Outcome import_conv_2d(Builder& b, const Node& n) {
  const Dim channels = n.input(0).dim(-1);
  const int64_t groups = channels.is_known() ? floor_div(channels, n.input(1).dim(-1)).value() : 1;
  return convolve(b, n, n.input(1), window_of(n, {'h', 'w'}), groups);
}

// The kernels ignore depth_multiplier, and go by the shapes.
Outcome import_depthwise_conv_2d(Builder& b, const Node& n) {
  Dim groups = n.input(0).dim(-1);
  if (!groups.is_known()) groups = floor_div(n.input(1).dim(-1), n.attributes.integer("depth_multiplier"));
  return convolve(b, n, b.transpose(n.input(1), {3, 1, 2, 0}), window_of(n, {'h', 'w'}), groups.value());
}

Outcome import_conv_3d(Builder& b, const Node& n) {
  return convolve(b, n, b.transpose(n.input(1), {4, 0, 1, 2, 3}), window_of(n, {'d', 'h', 'w'}), 1);
}

// A transposed convolution. Its leading padding is that of the matching forward convolution, and its trailing padding
// follows from the output's size.
Value deconvolve(Builder& b, const Node& n, Value weights, Window window) {
  const Value x = n.input(2);
  const Ints kernel = kernel_of(weights);
  const Shape shape = b.to_dims(n.input(0), true);
  require(std::ssize(shape) == x.rank(), "its output shape {} does not have rank {}", shape, x.rank());
  const Shape sizes = spatial_part(shape, true);
  window = padded(window, "VALID", x, kernel);
  if (n.attributes.text("padding") == "SAME") window = window.same(sizes, kernel);
  for (int i = 0; i < window.rank(); ++i) {
    const Dim full = (x.dim(i + 1) - 1) * window.strides[i] + window.span_of(kernel, i);
    window.after[i] = full - window.before[i] - sizes[i];
  }
  return add_layer(b, n, ConvTranspose{.window = window, .channels_last = true}, x, weights, n.optional_input(3));
}

Outcome import_transpose_conv(Builder& b, const Node& n) {
  return deconvolve(b, n, b.transpose(n.input(1), {3, 1, 2, 0}), window_of(n, {'h', 'w'}));
}

Outcome import_conv_3d_transpose(Builder& b, const Node& n) {
  return deconvolve(b, n, b.transpose(n.input(1), {4, 0, 1, 2, 3}), window_of(n, {'d', 'h', 'w'}));
}

Value add_four_bit_layer(Builder& b, const Node& n, Value x) {
  Values inputs{x};
  if (const Value bias = given_input(n, 2)) inputs.push_back(b.convert(b.reshape(bias, {-1}), x.encoding()));
  return fused(b, n, b.add(BlockMatMul{four_bit_weights_of(n), InputRounding::per_row}, inputs));
}

Outcome import_fully_connected(Builder& b, const Node& n) {
  const std::string format = n.attributes.text("weights_format", "DEFAULT");
  if (format != "DEFAULT") return refuse("its weights_format is {}; only DEFAULT is supported", format);
  if (n.attributes.has("quant_spec")) return refuse("its option quant_spec is not supported");
  const Value weights = n.input(1);
  if (weights.rank() != 2) return refuse("its weights have rank {}, not 2", weights.rank());

  Value x = n.input(0);
  const bool keeps_axes = n.attributes.flag("keep_num_dims");
  const bool is_flat = x.rank() == 2 && may_equal(x.dim(1), weights.dim(1));
  if (keeps_axes ? x.rank() == 1 : !is_flat) x = b.reshape(x, {-1, weights.dim(1)});
  const MatMul op{.transpose_b = true, .dynamic = is_hybrid(x, weights)};
  const Value y =
      has_four_bit_weights(n) ? add_four_bit_layer(b, n, x) : add_layer(b, n, op, x, weights, n.optional_input(2));
  return keeps_axes && n.input(0).rank() == 1 ? b.squeeze(y, {0}) : y;
}

Outcome import_batch_matmul(Builder& b, const Node& n) {
  const int rank = std::max(n.input(0).rank(), n.input(1).rank());
  const Value x = b.with_rank(n.input(0), rank);
  const Value y = n.input(1).rank() == 2 ? n.input(1) : b.with_rank(n.input(1), rank);
  const MatMul op{.transpose_a = n.attributes.flag("adj_x"),
                  .transpose_b = n.attributes.flag("adj_y"),
                  .dynamic = is_hybrid(x, y) && y.is_constant()};
  if (n.output().dtype() != DType::int32) return add_layer(b, n, op, x, y, {});

  // An int32 output holds the raw accumulators, with no scale applied.
  const auto centred = [&](Value v) {
    const int64_t zero_point = v.is_quantized() ? v.quantization().zero_point() : 0;
    return b.minus(b.cast(reinterpreted(b, v, {}), DType::int32), static_cast<double>(zero_point));
  };
  return b.add(op, {centred(x), centred(y)});
}

}  // namespace

OpConverters linear_converters() {
  return {
      {"BATCH_MATMUL", import_batch_matmul},
      {"CONV_2D", import_conv_2d},
      {"CONV_3D", import_conv_3d},
      {"CONV_3D_TRANSPOSE", import_conv_3d_transpose},
      {"DEPTHWISE_CONV_2D", import_depthwise_conv_2d},
      {"FULLY_CONNECTED", import_fully_connected},
      {"TRANSPOSE_CONV", import_transpose_conv},
  };
}

}  // namespace opfit::tflite::importing

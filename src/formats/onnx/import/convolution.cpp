
#include "formats/common/windows.h"
#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"
#include "support/limits.h"

namespace opfit::onnx::importing {
namespace {

Values present(const Node& n) {
  Values inputs{n.input(0), n.input(1)};
  if (const Value bias = given_input(n, 2)) inputs.push_back(bias);
  return inputs;
}

Outcome import_conv(Builder& b, const Node& n) { return convolution(b, n, present(n)); }

Outcome import_fused_conv(Builder& b, const Node& n) {
  Value y = convolution(b, n, present(n));
  if (const Value residual = n.optional_input(3)) y = b.plus(y, residual);
  if (!n.attributes.has("activation")) return y;
  return activation(b, n.attributes.text("activation"), y, n.attributes.numbers("activation_params", {}));
}

Outcome import_conv_transpose(Builder& b, const Node& n) {
  const Value x = n.input(0);
  require_least_rank(n.input(1), 3);
  require_rank(x, n.input(1).rank());
  const int rank = x.rank() - 2;
  const Ints kernel = kernel_of(n, n.input(1));
  const Ints extra = n.attributes.integers("output_padding", Ints(rank, 0));
  Ints wanted = n.attributes.integers("output_shape", {});
  if (std::ssize(wanted) == x.rank()) wanted.erase(wanted.begin(), wanted.begin() + 2);
  require(std::ssize(extra) == rank && (wanted.empty() || std::ssize(wanted) == rank),
          "output_padding and output_shape must have {} entries", rank);
  const size_t auto_pad = choice(n, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});

  Window window = auto_pad == 0 ? explicit_window(n, rank) : explicit_window(n, rank).unpadded();
  for (int i = 0; i < rank; ++i) {
    if (wanted.empty() && auto_pad < 2) {
      window.after[i] = window.after[i] - extra[i];
      continue;
    }
    const Dim full = (x.dim(i + 2) - 1) * window.strides[i] + window.span_of(kernel, i);
    const Dim size = wanted.empty() ? x.dim(i + 2) * window.strides[i] : Dim(wanted[i]);
    const Dim total = full + extra[i] - size;
    if (wanted.empty() && total.high() < 0) {
      return refuse("runtimes disagree on auto_pad where the stride is larger than the kernel; give pads instead");
    }
    window.before[i] = auto_pad == 2 ? floor_div(max(total, 0), 2) : ceil_div(max(total, 0), 2);
    window.after[i] = full - window.before[i] - size;
  }
  return b.add(ConvTranspose{.window = window, .groups = positive_attribute(n, "group", 1)}, present(n));
}

Outcome import_causal_conv(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value weights = n.input(1);
  require_rank(x, 3);
  require_rank(weights, 3);
  Window window = Window::unit(1);
  window.dilations = {positive_attribute(n, "dilation", 1)};
  const Dim history = (weights.dim(2) - 1) * window.dilations[0];
  const Value past = n.optional_input(3);
  const Value padded = past ? b.concat({past, x}, 2) : b.pad(x, {0, 0, history}, {0, 0, 0});
  Values inputs = present(n);
  inputs[0] = padded;
  Value y = x.dim(2) == 0 ? x : b.add(Conv{.window = window, .groups = weights.dim(0).value()}, inputs);
  if (choice(n, "activation", {"none", "silu", "swish"}) != 0) y = b.unary(UnaryFn::silu, y);
  return outputs_of(n, {y, b.slice(padded, 2, x.dim(2), history)});
}

Outcome import_col2im(Builder& b, const Node& n) {
  const Value columns = n.input(0);
  require_rank(columns, 3);
  const Shape image = sizes_in(b, n.input(1));
  const Ints block = fixed_ints(n.input(2), "block_shape");
  const int64_t cells = element_count(block);
  require(cells <= limits::kUnrolledSteps, "a block has {} cells; at most {} are allowed", cells,
          limits::kUnrolledSteps);
  return columns_to_image(b, columns, image, block, window_of(n, image, block));
}

Outcome import_deform_conv(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value weights = n.input(1);
  const Conv op{window_of(n, spatial_part(x.shape(), false), kernel_of(n, weights)), positive_attribute(n, "group", 1)};
  return deformed_convolution(b, op, x, weights, n.optional_input(3),
                              {n.input(2), n.optional_input(4), positive_attribute(n, "offset_group", 1)});
}

}  // namespace

Value convolution(Builder& b, const Node& n, const Values& inputs) {
  require_least_rank(inputs[1], 3);
  require_rank(inputs[0], inputs[1].rank());
  return b.add(Conv{.window = window_of(n, spatial_part(inputs[0].shape(), false), kernel_of(n, inputs[1])),
                    .groups = positive_attribute(n, "group", 1),
                    .dynamic = n.attributes.flag("#dynamic")},
               inputs);
}

CheckedConverters convolution_ops() {
  return {
      {"CausalConvWithState", import_causal_conv, "activation dilation"},
      {"Col2Im", import_col2im, "dilations pads strides"},
      {"Conv", import_conv, "auto_pad dilations group kernel_shape pads strides"},
      {"ConvTranspose", import_conv_transpose,
       "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
      {"DeformConv", import_deform_conv, "dilations group kernel_shape offset_group pads strides"},
      {"com.microsoft:FusedConv", import_fused_conv,
       "activation activation_params auto_pad dilations group kernel_shape pads strides"},
  };
}

}  // namespace opfit::onnx::importing

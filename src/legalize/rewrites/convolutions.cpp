#include <algorithm>

#include "legalize/rewrites/parts.h"

namespace opfit {
namespace {

// Puts step - 1 zeros between neighbours along one axis.
Value spread(Builder& b, Value x, int axis, int64_t step) {
  if (step == 1 || x.dim(axis) == 1) return x;
  Shape after(x.rank() + 1, 0);
  after[axis + 1] = step - 1;
  Shape shape = x.shape();
  shape[axis] = shape[axis] * step;
  const Value padded = b.pad(b.unsqueeze(x, {axis + 1}), Shape(after.size(), 0), after);
  return b.slice(b.reshape(padded, shape), axis, 0, shape[axis] - (step - 1));
}

Outcome pad_before_conv(Builder& b, const Conv& op, const Node& n) {
  if (!op.window.is_padded()) return Outcome::no_match();
  Conv valid = op;
  valid.window = op.window.unpadded();
  Values inputs = n.inputs;
  inputs[0] = pad_spatially(b, inputs[0], op.window, op.channels_last);
  return b.add(valid, inputs, n.result_encoding());
}

// Along an axis where the kernel has one tap, the dilation has no effect. Some targets need all dilations to be equal.
Outcome equalize_dilations(Builder& b, const Conv& op, const Node& n) {
  Conv equal = op;
  const Shape kernel = spatial_part(n.input(1).shape(), op.channels_last);
  for (int i = 0; i < op.window.rank(); ++i) {
    if (kernel[i] == 1) equal.window.dilations[i] = std::ranges::max(op.window.dilations);
  }
  if (equal.window == op.window) return Outcome::no_match();
  return b.add(equal, n.inputs, n.result_encoding());
}

// A dilated kernel is a larger one with zeros between its taps.
template <class Convolution>
Outcome dilate_kernel(Builder& b, const Convolution& op, const Node& n) {
  Convolution dense = op;
  dense.window.dilations.assign(op.window.rank(), 1);
  if (dense.window == op.window) return Outcome::no_match();
  Values inputs = n.inputs;
  for (int i = 0; i < op.window.rank(); ++i) {
    inputs[1] = spread(b, inputs[1], first_spatial_axis(op.channels_last) + i, op.window.dilations[i]);
  }
  return b.add(dense, inputs, n.result_encoding());
}

template <class Convolution>
Outcome split_groups(Builder& b, const Convolution& op, const Node& n) {
  constexpr int64_t kMostGroups = 64;
  if (op.groups == 1) return Outcome::no_match();
  if (op.groups > kMostGroups) return refuse("there are {} groups, and at most {} are split", op.groups, kMostGroups);
  const int channels = channel_axis(n.output().rank(), op.channels_last);
  Convolution single = op;
  single.groups = 1;
  Values parts;
  for (int64_t group = 0; group < op.groups; ++group) {
    Values inputs;
    for (const Value whole : n.inputs) {
      const int axis = inputs.empty() ? channels : 0;
      const Dim size = floor_div(whole.dim(axis), op.groups);
      inputs.push_back(b.slice(whole, axis, size * group, size));
    }
    parts.push_back(b.add(single, inputs, n.result_encoding()));
  }
  return b.concat(parts, channels);
}

// A transposed convolution is an ordinary one, with the kernel mirrored, over the input spread out by the stride.
Outcome transposed_conv_as_conv(Builder& b, const ConvTranspose& op, const Node& n) {
  Value x = n.input(0);
  Value weights = n.input(1);
  const int first = first_spatial_axis(op.channels_last);
  const int channels = channel_axis(x.rank(), op.channels_last);
  Conv conv{.window = Window::unit(op.window.rank()), .groups = op.groups, .channels_last = op.channels_last};
  conv.window.dilations = op.window.dilations;
  Window margins = conv.window;
  for (int i = 0; i < op.window.rank(); ++i) {
    const Dim reach = (weights.dim(first + i) - 1) * op.window.dilations[i];
    margins.before[i] = reach - op.window.before[i];
    margins.after[i] = reach - op.window.after[i];
    x = spread(b, x, first + i, op.window.strides[i]);
    weights = b.reverse(weights, first + i);
  }
  // Pads before it crops, since a crop may be larger than the input.
  Window crops = margins;
  for (int i = 0; i < op.window.rank(); ++i) {
    crops.before[i] = min(margins.before[i], 0);
    crops.after[i] = min(margins.after[i], 0);
    margins.before[i] = max(margins.before[i], 0);
    margins.after[i] = max(margins.after[i], 0);
  }
  x = pad_spatially(b, pad_spatially(b, x, margins, op.channels_last), crops, op.channels_last);

  if (op.groups > 1) {
    Shape grouped = weights.shape();
    grouped[0] = floor_div(grouped[0], op.groups);
    grouped.insert(grouped.begin(), op.groups);
    weights = b.transpose(b.reshape(weights, grouped), Perm::swapping(x.rank() + 1, 1, channels + 1));
    Shape shape(weights.shape().begin() + 1, weights.shape().end());
    shape[0] = shape[0] * op.groups;
    weights = b.reshape(weights, shape);
  } else {
    weights = b.transpose(weights, Perm::swapping(x.rank(), 0, channels));
  }
  Values inputs = n.inputs;
  inputs[0] = x;
  inputs[1] = weights;
  return b.add(conv, inputs, n.result_encoding());
}

// At stride 1 nothing is spread out, so the convolution keeps the dilation and multiplies no zeros.
Outcome mirror_dilated_kernel(Builder& b, const ConvTranspose& op, const Node& n) {
  const Ints ones(op.window.rank(), 1);
  if (op.window.strides != ones || op.window.dilations == ones) return Outcome::no_match();
  return transposed_conv_as_conv(b, op, n);
}

// Sums convolutions with one spatial axis fewer: one for each slice of the kernel along the first spatial axis. That
// axis of the input is merged into the batch.
Outcome conv_by_layers(Builder& b, const Conv& op, const Node& n) {
  if (op.window.rank() < 3 || !op.channels_last || is_quantized(n)) return Outcome::no_match();
  constexpr int64_t kMostLayers = 256;
  if (n.input(1).dim(1).value() > kMostLayers) return refuse("the kernel is more than {} deep", kMostLayers);
  const auto rest = [](auto list) { return decltype(list)(list.begin() + 1, list.end()); };
  Conv flat = op;
  flat.window = {rest(op.window.strides), rest(op.window.dilations), rest(op.window.before), rest(op.window.after)};
  Window outer = op.window.unpadded();
  outer.before[0] = op.window.before[0];
  outer.after[0] = op.window.after[0];
  const Value x = pad_spatially(b, n.input(0), outer, true);
  const Dim depth = n.output().dim(1);
  Shape batched = rest(x.shape());
  batched[0] = x.dim(0) * depth;

  Value sum;
  for (int64_t layer = 0; layer < n.input(1).dim(1).value(); ++layer) {
    const Value taken = b.slice(x, 1, Range{layer * op.window.dilations[0], depth, op.window.strides[0]});
    Values inputs{b.reshape(taken, batched), b.pick(n.input(1), 1, layer)};
    if (layer == 0 && n.optional_input(2)) inputs.push_back(n.input(2));
    const Value part = b.add(flat, inputs);
    sum = sum ? b.plus(sum, part) : part;
  }
  return b.reshape(sum, n.output().shape());
}

Outcome add_bias_after(Builder& b, const MatMul& op, const Node& n) {
  if (!n.optional_input(2) || is_quantized(n)) return Outcome::no_match();
  const Value y = b.add(op, {n.input(0), n.input(1)});
  return b.plus(y, b.along_axis(n.input(2), -1, y.rank()));
}

Outcome integer_matmul_as_sum_of_products(Builder& b, const MatMul& op, const Node& n) {
  return n.output().is_float() ? Outcome::no_match() : matmul_as_sum_of_products(b, op, n);
}

}  // namespace

Rewrites convolution_rewrites() {
  return {
      rewrite<Conv, pad_before_conv>("pad-before-conv", Fidelity::bit_exact),
      rewrite<Conv, equalize_dilations>("equalize-dilations", Fidelity::bit_exact),
      rewrite<Conv, dilate_kernel<Conv>>("dilate-kernel", Fidelity::up_to_rounding),
      rewrite<Conv, split_groups<Conv>>("split-groups", Fidelity::up_to_rounding),
      rewrite<Conv, conv_by_layers>("conv-by-layers", Fidelity::up_to_rounding),
      rewrite<ConvTranspose, mirror_dilated_kernel>("mirror-dilated-kernel", Fidelity::up_to_rounding),
      rewrite<ConvTranspose, dilate_kernel<ConvTranspose>>("dilate-transposed-kernel", Fidelity::up_to_rounding),
      rewrite<ConvTranspose, transposed_conv_as_conv>("transposed-conv-as-conv", Fidelity::up_to_rounding),
      rewrite<ConvTranspose, split_groups<ConvTranspose>>("split-transposed-groups", Fidelity::up_to_rounding),
      rewrite<MatMul, add_bias_after>("add-bias-after", Fidelity::up_to_rounding),
      rewrite<MatMul, integer_matmul_as_sum_of_products>("integer-matmul-as-sum-of-products", Fidelity::bit_exact),
  };
}

}  // namespace opfit

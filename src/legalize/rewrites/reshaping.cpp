#include <algorithm>

#include "legalize/rewrites/weights.h"

// Rewrites that keep a layer's work, and give it the shapes that an NPU's compiler handles well.
namespace opfit {
namespace {

Outcome raise_to_rank_four(Builder& b, const Node& n) {
  const auto* pad = n.as<Pad>();
  const auto* binary = n.as<Binary>();
  const auto was_lowered = [](Value x) { return x.made_by<Reshape>() && x.producer()->input(0).rank() > kPlainRank; };
  const bool is_binary = binary && (binary->fn == BinaryFn::max || std::ranges::any_of(n.inputs, was_lowered));
  if ((!pad && !is_binary) || n.output().rank() >= kPlainRank || !n.output().is_float()) return Outcome::no_match();
  Values inputs;
  for (const Value x : n.inputs) inputs.push_back(b.with_rank(x, kPlainRank));
  Op op = n.op;
  if (pad) {
    Pad raised = *pad;
    for (Shape* amounts : {&raised.before, &raised.after}) {
      amounts->insert(amounts->begin(), kPlainRank - n.output().rank(), 0);
    }
    op = raised;
  }
  return b.reshape(b.add(op, inputs), n.output().shape());
}

// A B^T is (B A^T)^T. With attention weights for B, that is the usual form of attention.
Outcome swap_factors(Builder& b, const MatMul& op, const Node& n) {
  const Value x = n.input(0);
  const Value y = n.input(1);
  if (!op.transpose_b || n.optional_input(2) || x.rank() != y.rank() || !y.made_by<Softmax>())
    return Outcome::no_match();
  const MatMul swapped{.transpose_b = !op.transpose_a};
  return swap_last_axes(b, b.add(swapped, {y, x}, n.result_encoding()));
}

// A Relu changes no attention weight, but keeps a compiler from fusing quantized attention into one layer.
Outcome keep_attention_apart(Builder& b, const MatMul& op, const Node& n) {
  Values inputs = n.inputs;
  for (Value& x : inputs) {
    const Value stored = x.made_by<Dequantize>() ? x.producer()->input(0) : Value();
    const auto* softmax =
        stored && stored.made_by<Quantize>() ? stored.producer()->input(0).made_by<Softmax>() : nullptr;
    if (softmax && !softmax->log) x = b.dequantize(b.convert(b.relu(x), stored.encoding()));
  }
  return inputs == n.inputs ? Outcome::no_match() : Outcome(b.add(op, inputs));
}

// A product with the rows of a flattened image is one with the image's last axis.
Outcome matmul_before_flattening(Builder& b, const MatMul& op, const Node& n) {
  const Value rows = n.input(0);
  if (op.transpose_a || !rows.made_by<Reshape>() || n.input(1).rank() != 2) return Outcome::no_match();
  Values inputs = n.inputs;
  inputs[0] = rows.producer()->input(0);
  if (inputs[0].rank() <= rows.rank() || inputs[0].dim(-1) != rows.dim(-1)) return Outcome::no_match();
  return b.reshape(b.add(op, inputs, n.result_encoding()), n.output().shape());
}

// The polyphase form of a convolution along one long axis, as in a spectrogram. Each `stride` cells become channels of
// one cell, in the input and in the kernel, and the convolution then steps by 1.
Outcome fold_stride_into_channels(Builder& b, const Conv& op, const Node& n) {
  const Value x = n.input(0);
  const int along = op.window.rank() - 1;
  const int64_t stride = op.window.strides[along];
  if (op.channels_last || op.groups != 1 || stride == 1 || op.window.dilations[along] != 1 || !x.type().is_static()) {
    return Outcome::no_match();
  }
  const Ints old = to_ints(n.input(1).shape());
  const Shape sizes = spatial_part(x.shape(), false);
  if (product({sizes.begin(), sizes.end() - 1}) != 1 || element_count({old.begin() + 2, old.end() - 1}) != 1 ||
      product(spatial_part(n.output().shape(), false)) != n.output().dim(-1)) {
    return Outcome::no_match();
  }
  for (int axis = 0; axis < along; ++axis) {
    if (op.window.before[axis] != 0) return Outcome::no_match();
  }
  const int64_t channels = old[1];
  const int64_t kernel = old.back();
  const int64_t taps = (kernel + stride - 1) / stride;
  const Dim cells = n.output().dim(-1) + taps - 1;
  const Dim before = op.window.before[along];
  const Value row = b.reshape(x, {x.dim(0), channels, 1, x.dim(-1)});
  const Value padded = b.pad(row, {0, 0, 0, before}, {0, 0, 0, cells * stride - before - x.dim(-1)});
  const Value phases = b.transpose(b.reshape(padded, {x.dim(0), channels, cells, stride}), {0, 1, 3, 2});

  const auto element = [=](int64_t output, int64_t rest) {
    const int64_t tap = rest % taps * stride + rest / taps % stride;
    return tap < kernel ? (output * channels + rest / taps / stride) * kernel + tap : -1;
  };
  Values inputs = n.inputs;
  inputs[0] = b.reshape(phases, {x.dim(0), channels * stride, 1, cells});
  inputs[1] = rearranged(b, inputs[1], {old[0], channels * stride, 1, taps}, {element});
  Conv conv = pointwise_conv(false);
  conv.dynamic = op.dynamic;
  return b.reshape(b.add(conv, inputs, n.result_encoding()), n.output().shape());
}

// The sequences of a batch do not affect each other, so more can be added and their results dropped.
Outcome pad_recurrent_batch(Builder& b, const Recurrent& op, const Node& n) {
  constexpr int64_t kUsualMultiple = 4;
  const Dim batch = n.input(0).dim(1);
  if (!batch.is_known() || batch.value() % kUsualMultiple == 0 || is_quantized(n)) return Outcome::no_match();
  const auto padded = [&](Value x) {
    Shape shape = x.shape();
    shape.end()[-2] = kUsualMultiple - batch.value() % kUsualMultiple;
    return b.concat({x, b.full(shape, 0, x.dtype())}, -2);
  };
  Values inputs = n.inputs;
  inputs[0] = padded(inputs[0]);
  for (Value& state : std::span(inputs).subspan(5)) state = padded(state);
  Values results = b.add_all(op, inputs);
  for (Value& y : results) y = b.slice(y, -2, 0, batch);
  return results;
}

// The largest over the last axes is the largest cell of an image, which formats write as a global pool.
Outcome maximum_over_image(Builder& b, const Reduce& op, const Node& n) {
  const Value x = n.input(0);
  const auto first = x.shape().begin() + op.axes.front();
  if (op.fn != ReduceFn::max || !x.is_float() || op.axes != axis_range(op.axes.front(), x.rank())) {
    return Outcome::no_match();
  }
  const Shape image{1, product({x.shape().begin(), first}), product({first, x.shape().end() - 1}), x.dim(-1)};
  if (image == x.shape() && op.axes == Ints{2, 3}) return Outcome::no_match();
  return b.reshape(b.reduce(ReduceFn::max, b.reshape(x, image), {2, 3}), n.output().shape());
}

// The block that these coordinates list in row-major order, if they do. It has a range for each coordinate.
std::optional<std::vector<Range>> block_of(const Ints& coordinates, int64_t depth, const Shape& shape) {
  if (coordinates.empty()) return std::nullopt;
  const Ints first(coordinates.begin(), coordinates.begin() + depth);
  Ints counts(coordinates.end() - depth, coordinates.end());
  std::vector<Range> block;
  for (int64_t axis = 0; axis < depth; ++axis) {
    if (first[axis] < 0 || counts[axis] < first[axis] || counts[axis] >= shape[axis].value()) return std::nullopt;
    counts[axis] += 1 - first[axis];
    block.push_back({first[axis], counts[axis]});
  }
  if (element_count(counts) * depth != std::ssize(coordinates)) return std::nullopt;
  const Ints strides = strides_of(counts);
  for (int64_t i = 0; i < std::ssize(coordinates); ++i) {
    const int64_t axis = i % depth;
    if (coordinates[i] != first[axis] + i / depth / strides[axis] % counts[axis]) return std::nullopt;
  }
  return block;
}

// `x` with `part` in place of a block. Along the axes before `axis`, the two have the same sizes.
Value with_block(Builder& b, Value x, Value part, const std::vector<Range>& block, int axis) {
  if (axis == std::ssize(block)) return part;
  const Range& range = block[axis];
  const Dim end = range.start + range.count;
  Values parts{with_block(b, b.slice(x, axis, range), part, block, axis + 1)};
  if (range.start != 0) parts.insert(parts.begin(), b.slice(x, axis, 0, range.start));
  if (end != x.dim(axis)) parts.push_back(b.slice(x, axis, end, x.dim(axis) - end));
  return b.concat(parts, axis);
}

// PyTorch writes an assignment to a slice as a ScatterND that lists every cell.
Outcome scatter_block_as_concat(Builder& b, const ScatterND& op, const Node& n) {
  const Value data = n.input(0);
  const Value indices = n.input(1);
  if (op.combine != Combine::replace || !indices.is_constant() || !data.type().is_static()) return Outcome::no_match();
  const auto block = block_of(indices.constant().ints(), indices.dim(-1).value(), data.shape());
  if (!block) return Outcome::no_match();
  Shape shape = data.shape();
  std::ranges::transform(*block, shape.begin(), &Range::count);
  const Encoding& result = n.output().encoding();
  return with_block(b, b.convert(data, result), b.reshape(b.convert(n.input(2), result), shape), *block, 0);
}

}  // namespace

Rewrites reshaping_rewrites() {
  return {
      {"raise-to-rank-four", Fidelity::bit_exact, nullptr, raise_to_rank_four},
      rewrite<MatMul, swap_factors>("swap-factors", Fidelity::up_to_rounding),
      rewrite<MatMul, keep_attention_apart>("keep-attention-apart", Fidelity::bit_exact),
      rewrite<MatMul, matmul_before_flattening>("matmul-before-flattening", Fidelity::up_to_rounding),
      rewrite<Conv, fold_stride_into_channels>("fold-stride-into-channels", Fidelity::up_to_rounding),
      rewrite<Reduce, maximum_over_image>("maximum-over-image", Fidelity::bit_exact),
      rewrite<Recurrent, pad_recurrent_batch>("pad-recurrent-batch", Fidelity::bit_exact),
      rewrite<ScatterND, scatter_block_as_concat>("scatter-block-as-concat", Fidelity::bit_exact),
  };
}

}  // namespace opfit

#include "legalize/rewrites/weights.h"
#include "ops/block_quantized.h"
#include "passes/block_weights.h"

// Convolutions and matrix products in terms of each other.
namespace opfit {
namespace {

// Makes a grouped convolution ungrouped, with block-diagonal weights: zeros between channels of different groups. The
// weights' first axis has all output channels (input channels, for ConvTranspose), and their channel axis has one
// group's share of the others.
template <class Convolution>
Outcome groups_as_block_diagonal(Builder& b, const Convolution& op, const Node& n) {
  if (op.groups == 1) return Outcome::no_match();
  constexpr bool kTransposed = std::is_same_v<Convolution, ConvTranspose>;
  Values inputs = n.inputs;
  Ints shape = to_ints(inputs[1].shape());
  const int axis = channel_axis(inputs[1].rank(), op.channels_last);
  const int64_t share = shape[axis];
  const int64_t run = share * strides_of(shape)[axis];  // this many weights stay side by side
  const int64_t per_group = element_count(shape) / op.groups;
  Origins origins;
  origins.destination = [=, groups = op.groups](int64_t i) {
    return (i / run * groups + i / per_group) * run + i % run;
  };
  if (kTransposed) {
    origins.old_channel_axis = origins.new_channel_axis = axis;
    origins.channel = [=](int64_t channel) { return channel % share; };
  }
  shape[axis] *= op.groups;
  inputs[1] = rearranged(b, inputs[1], shape, origins);
  Convolution single = op;
  single.groups = 1;
  return b.add(single, inputs, n.result_encoding());
}

Outcome matmul_as_conv(Builder& b, const MatMul& op, const Node& n) {
  const Value matrix = n.input(1);
  const bool is_one_matrix = matrix.type().count() == matrix.dim(-2) * matrix.dim(-1);
  if (!is_weights(matrix) || !is_one_matrix || !can_be_convolved(n.input(0))) return Outcome::no_match();
  const Value rows = op.transpose_b ? matrix : swap_last_axes(b, matrix);
  Values inputs = n.inputs;
  inputs[0] = as_image(b, op.transpose_a ? swap_last_axes(b, inputs[0]) : inputs[0]);
  inputs[1] = b.reshape(rows, {rows.dim(-2), 1, 1, rows.dim(-1)});
  Conv conv = pointwise_conv();
  conv.dynamic = op.dynamic;
  return b.reshape(b.add(conv, inputs, n.result_encoding()), n.output().shape());
}

Outcome matmul_per_batch(Builder& b, const MatMul& op, const Node& n) {
  constexpr int64_t kMostProducts = 64;
  if (n.input(1).rank() == 2) return Outcome::no_match();
  const Shape& shape = n.output().shape();
  const Ints batch = to_ints({shape.begin(), shape.end() - 2});
  const int64_t count = element_count(batch);
  if (count < 1 || count > kMostProducts) return refuse("there are {} products, not 1 to {}", count, kMostProducts);
  const Ints strides = strides_of(batch);
  const auto matrix_of = [&](Value x, int64_t index) {
    Slice one;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const bool is_kept = axis >= std::ssize(batch) || x.dim(axis) == 1;
      one.ranges.push_back(is_kept ? Range::whole(x.dim(axis)) : Range{index / strides[axis] % batch[axis], 1});
    }
    return b.reshape(b.add(one, x), {x.dim(-2), x.dim(-1)});
  };
  Values products;
  for (int64_t index = 0; index < count; ++index) {
    Values inputs = n.inputs;
    for (Value& x : std::span(inputs).first(2)) x = matrix_of(x, index);
    products.push_back(b.add(op, inputs, n.result_encoding()));
  }
  return b.reshape(b.concat(products, 0), shape);
}

Outcome float_matmul_as_sum_of_products(Builder& b, const MatMul& op, const Node& n) {
  constexpr int64_t kMostProducts = int64_t{1} << 24;
  if (!n.output().is_float()) return Outcome::no_match();
  const int64_t count = (n.output().type().count() * n.input(0).dim(op.transpose_a ? -2 : -1)).value();
  if (count > kMostProducts) return refuse("it would hold {} products at once, more than {}", count, kMostProducts);
  return matmul_as_sum_of_products(b, op, n);
}

template <class BlockOp>
Outcome blocks_as_floats(Builder& b, const BlockOp& /*op*/, const Node& n) {
  return with_float_weights(b, n);
}

}  // namespace

Rewrites product_rewrites() {
  constexpr std::string_view kBlockDiagonal = "groups-as-block-diagonal";
  constexpr std::string_view kAsFloats = "blocks-as-floats";
  return {
      rewrite<Conv, groups_as_block_diagonal<Conv>>(kBlockDiagonal, Fidelity::up_to_rounding),
      rewrite<ConvTranspose, groups_as_block_diagonal<ConvTranspose>>(kBlockDiagonal, Fidelity::up_to_rounding),
      rewrite<MatMul, matmul_as_conv>("matmul-as-conv", Fidelity::up_to_rounding),
      rewrite<MatMul, matmul_per_batch>("matmul-per-batch", Fidelity::up_to_rounding),
      rewrite<MatMul, float_matmul_as_sum_of_products>("matmul-as-sum-of-products", Fidelity::up_to_rounding),
      rewrite<BlockMatMul, blocks_as_floats<BlockMatMul>>(kAsFloats, Fidelity::up_to_rounding),
      rewrite<BlockGather, blocks_as_floats<BlockGather>>(kAsFloats, Fidelity::up_to_rounding),
      rewrite<DequantizeBlocks, blocks_as_floats<DequantizeBlocks>>(kAsFloats, Fidelity::up_to_rounding),
  };
}

}  // namespace opfit

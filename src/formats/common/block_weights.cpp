#include "formats/common/block_weights.h"

#include "formats/common/operands.h"

namespace opfit {
namespace {

constexpr const char* kBlockConstant = "#block_constant";

// Swaps `axis` with the last one, and merges all those before it.
Tensor as_rows(const Tensor& x, int axis) {
  const Perm perm = Perm::swapping(x.rank(), axis, x.rank() - 1);
  const Ints shape{x.count() / x.shape()[axis], x.shape()[axis]};
  if (perm.is_identity()) return x.reshaped(shape);
  return Tensor::deferred({x.dtype(), to_shape(shape)}, [x, perm] { return x.transposed(perm); });
}

Tensor with_more_columns(const Tensor& codes, int64_t added) {
  if (added == 0) return codes;
  return Op(Pad{{0, 0}, {0, added}}).run({codes.widened()})[0].cast(codes.dtype());
}

// Bytes as float32, without making the constant four times as large.
Value real_bytes(Builder& b, const Tensor& bytes) {
  return b.dequantize(block_constant(b, bytes.with_quantization(Quantization::per_tensor(1, 0))));
}

Outcome lower_plain_product(Lowering& b, const BlockMatMul& op, const Node& n) {
  Values inputs = n.inputs;
  inputs.insert(inputs.begin() + 1, b.cast(b.add(DequantizeBlocks{op.weights}, Values{}), inputs[0].dtype()));
  return b.add(MatMul{.transpose_b = true}, inputs);
}

Outcome lower_plain_lookup(Lowering& b, const BlockGather& op, const Node& n) {
  const Value indices = op.wraps ? from_the_start(b, n.input(0), op.weights) : n.input(0);
  return b.add(Gather{}, {b.add(DequantizeBlocks{op.weights}, Values{}), indices});
}

Outcome lower_as_bytes(Lowering& b, const DequantizeBlocks& op, const Node&) {
  const Tensor& codes = op.weights.codes();
  const Tensor bytes = Tensor::deferred(codes.type().with_dtype(DType::uint8), [codes] { return codes.widened(); });
  return scaled_codes(b, real_bytes(b, bytes), 0, op.weights);
}

}  // namespace

Value dequantized_blocks(Builder& b, const BlockedTensor& tensor, InputRounding rounding) {
  const auto& [codes, scales, zero_points, axis, given_size] = tensor;
  require(codes.count() > 0 && given_size > 0, "the weights are {}, in blocks of {}", codes.type(), given_size);
  const int64_t columns = codes.shape()[axis];
  const int64_t size = std::min(given_size, columns);
  const int64_t blocks = (columns + size - 1) / size;
  Ints shape = codes.shape();
  shape[axis] = blocks;
  require(scales.shape() == shape, "the scales are {}, but there are {} blocks", scales.type(), shape);
  require(!zero_points || zero_points.shape() == shape, "the zero points are {}, but there are {} blocks",
          zero_points.type(), shape);

  const Tensor rows = with_more_columns(as_rows(codes, axis), blocks * size - columns);
  const BlockWeights weights(rows.reshaped({rows.shape()[0], blocks, size}), as_rows(scales, axis),
                             zero_points ? as_rows(zero_points, axis) : Tensor(), columns);
  const Perm perm = Perm::swapping(codes.rank(), axis, codes.rank() - 1);
  const Value matrix = b.add(DequantizeBlocks{weights, rounding}, Values{});
  return b.transpose(b.reshape(matrix, to_shape(perm.apply(codes.shape()))), perm);
}

Value block_constant(Builder& b, const Tensor& tensor) {
  const Value constant = b.constant(tensor);
  constant.data().extras.set({kBlockConstant, 1});
  return constant;
}

bool is_block_constant(Value x) { return x.data().extras.has(kBlockConstant); }

BlockWeights with_padding_as_columns(const BlockWeights& weights) {
  return weights.is_padded() ? BlockWeights(weights.codes(), weights.scales(), weights.zero_points()) : weights;
}

Value padded_to_whole_blocks(Builder& b, Value x, const BlockWeights& weights) {
  Shape after(x.rank(), 0);
  after.back() = weights.blocks() * weights.block_size() - weights.columns();
  return b.pad(x, Shape(x.rank(), 0), after);
}

Value from_the_start(Builder& b, Value indices, const BlockWeights& table) {
  if (!may_be_negative(indices)) return indices;
  return b.select(b.less(indices, 0), b.plus(indices, static_cast<double>(table.rows())), indices);
}

Value scaled_codes(Builder& b, Value codes, int shift, const BlockWeights& weights) {
  const Ints column{weights.rows(), weights.blocks(), 1};
  if (const Tensor& given = weights.zero_points()) {
    const Tensor zeros = given.reshaped(column);
    codes = b.minus(codes, b.minus(is_float(zeros.dtype()) ? b.constant(zeros) : real_bytes(b, zeros), shift));
  } else if (shift != weights.middle_code()) {
    codes = b.minus(codes, weights.middle_code() - shift);
  }
  const Value real = b.times(codes, block_constant(b, weights.scales().cast(DType::float32).reshaped(column)));
  return b.slice(b.reshape(real, {weights.rows(), -1}), 1, 0, weights.columns());
}

std::vector<LoweringPattern> with_plain_block_patterns(std::vector<LoweringPattern> patterns) {
  patterns.push_back(lowering_pattern<BlockMatMul, lower_plain_product>());
  patterns.push_back(lowering_pattern<BlockGather, lower_plain_lookup>());
  patterns.push_back(lowering_pattern<DequantizeBlocks, lower_as_bytes>());
  return patterns;
}

}  // namespace opfit

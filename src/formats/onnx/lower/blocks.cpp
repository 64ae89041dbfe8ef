#include <bit>

#include "formats/common/block_weights.h"
#include "formats/onnx/lower/emit.h"

// Block-quantized weights: ONNX Runtime's own ops, which keep them packed at run time, or else the standard's
// DequantizeLinear.
namespace opfit::onnx {
namespace {

constexpr int64_t kSmallestBlock = 16;
constexpr int64_t kLargestBlock = 256;
constexpr int64_t kLargestNewBlock = 128;  // inputs are rounded by the block, so longer ones lose accuracy
constexpr int64_t kInt8Accuracy = 4;
constexpr int kBlockedOpset = 21;

// ONNX Runtime's blocks are powers of two. Other blocks are cut, and a row that is one block may also be padded.
BlockWeights in_runtime_blocks(const BlockWeights& weights) {
  const auto size = static_cast<uint64_t>(weights.block_size());
  if (std::has_single_bit(size) && size >= kSmallestBlock && size <= kLargestBlock) return weights;
  int64_t divisor = std::min(int64_t{1} << std::countr_zero(size), kLargestNewBlock);
  if (weights.blocks() == 1) divisor = std::max(divisor, 2 * kSmallestBlock);
  require(divisor >= kSmallestBlock, "its blocks hold {} weights; allowed are multiples of {}", size, kSmallestBlock);
  return weights.with_block_size(divisor);
}

Value packed_codes(Builder& b, const BlockWeights& weights) {
  const Ints shape{weights.rows(), weights.blocks(), weights.block_size() * weights.bits() / 8};
  return block_constant(b, weights.codes().viewed_as(DType::uint8, shape));
}

Value cast_constant(Builder& b, const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return block_constant(b, tensor);
  return block_constant(b, Tensor::deferred(tensor.type().with_dtype(dtype), [=] { return tensor.cast(dtype); }));
}

bool has_fractional_zero_points(const BlockWeights& weights) { return is_float(weights.zero_points().dtype()); }

// Each row starts on a new byte.
Value packed_zero_points(Builder& b, const BlockWeights& weights) {
  if (weights.is_symmetric()) return {};
  if (weights.bits() == 8) return block_constant(b, weights.zero_points());
  const Ints shape{weights.rows(), (weights.blocks() + 1) / 2};
  return block_constant(b, Tensor::deferred({DType::uint8, to_shape(shape)}, [weights, shape] {
                          const Tensor even =
                              Op(Pad{{0, 0}, {0, weights.blocks() % 2}}).run({weights.zero_points()})[0];
                          return even.cast(DType::uint4).viewed_as(DType::uint8, shape);
                        }));
}

Value emit_contrib(Lowering& b, std::string_view type, Values inputs, const Type& output, Attributes attributes) {
  while (!inputs.back()) inputs.pop_back();
  Node& node = b.emit_node(type, inputs, {output}, std::move(attributes));
  node.domain = "com.microsoft";
  node.version = 1;
  return node.output();
}

Outcome lower_matmul_n_bits(Lowering& b, const BlockMatMul& op, const Node& n) {
  const BlockWeights weights = in_runtime_blocks(op.weights);
  const bool is_fractional = has_fractional_zero_points(weights);
  if (is_fractional && weights.bits() == 8) return refuse("8-bit weights need zero points that are whole numbers");
  const Type& result = n.output().type();
  const bool is_half = result.dtype == DType::float16 && weights.scales().dtype() == DType::float16;
  const DType dtype = is_half ? DType::float16 : DType::float32;

  const Value zero_points =
      is_fractional ? cast_constant(b, weights.zero_points(), dtype) : packed_zero_points(b, weights);
  const Value bias = n.optional_input(1) ? b.cast(n.input(1), dtype) : Value();
  Attributes attributes{
      {"K", weights.columns()}, {"N", weights.rows()}, {"bits", weights.bits()}, {"block_size", weights.block_size()}};
  if (op.rounding != InputRounding::none) attributes.set({"accuracy_level", kInt8Accuracy});
  const Values inputs{b.cast(n.input(0), dtype),
                      packed_codes(b, weights),
                      cast_constant(b, weights.scales(), dtype),
                      zero_points,
                      Value(),
                      bias};
  return b.cast(emit_contrib(b, "MatMulNBits", inputs, result.with_dtype(dtype), attributes), result.dtype);
}

Outcome lower_gather_block_quantized(Lowering& b, const BlockGather& op, const Node& n) {
  if (has_fractional_zero_points(op.weights)) return refuse("its zero points are not whole numbers");
  const BlockWeights weights = in_runtime_blocks(op.weights);
  // The constant has the shape that MatMulNBits needs, so that a tied output layer can share it.
  const Value codes = packed_codes(b, weights);
  const Value table = b.add_verbatim(Reshape{{codes.dim(0), codes.dim(1) * codes.dim(2)}}, {codes})[0];
  Type padded = n.output().type();
  padded.shape.back() = weights.blocks() * weights.block_size();
  const Value rows = emit_contrib(
      b, "GatherBlockQuantized",
      {table, n.input(0), cast_constant(b, weights.scales(), DType::float32), packed_zero_points(b, weights)}, padded,
      {{"bits", weights.bits()}, {"block_size", weights.block_size()}, {"gather_axis", 0}, {"quantize_axis", 1}});
  return b.slice(rows, -1, 0, weights.columns());
}

Outcome lower_blocked_dequantize(Lowering& b, const DequantizeBlocks& op, const Node&) {
  const BlockWeights& weights = op.weights;
  if (has_fractional_zero_points(weights)) return refuse("its zero points are not whole numbers");
  const Ints shape{weights.rows(), weights.blocks() * weights.block_size()};
  const Tensor codes = weights.is_symmetric() ? weights.signed_codes() : weights.codes();
  Values inputs{block_constant(b, codes.reshaped(shape)), cast_constant(b, weights.scales(), DType::float32)};
  if (!weights.is_symmetric()) inputs.push_back(cast_constant(b, weights.zero_points(), codes.dtype()));
  const Value real = emit(b, "DequantizeLinear", inputs, {DType::float32, to_shape(shape)},
                          {{"axis", 1}, {"block_size", weights.block_size()}});
  return b.slice(needing(b, kBlockedOpset, "DequantizeLinear in blocks", real), 1, 0, weights.columns());
}

}  // namespace

LoweringPatterns block_patterns() {
  return with_plain_block_patterns({lowering_pattern<BlockMatMul, lower_matmul_n_bits>(),
                                    lowering_pattern<BlockGather, lower_gather_block_quantized>(),
                                    lowering_pattern<DequantizeBlocks, lower_blocked_dequantize>()});
}

}  // namespace opfit::onnx

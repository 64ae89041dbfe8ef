#include <algorithm>
#include <cmath>

#include "formats/common/block_weights.h"
#include "formats/tflite/blockwise.h"
#include "formats/tflite/lower/families.h"
#include "formats/tflite/lower/kernel_blocks.h"

// Block-quantized weights. LiteRT's only fast kernel for them rounds each row of its input to 8 bits, and takes few
// kinds of weights (kernel_blocks.h). These patterns build every other product from that kernel.
namespace opfit::tflite::patterns {
namespace {

// A smaller matrix is dequantized on each run: the layers around the kernel would take more room than it does.
constexpr int64_t kFewestKernelWeights = int64_t{1} << 16;

bool uses_kernel(const BlockWeights& weights) {
  return weights.codes().count() >= kFewestKernelWeights && suits_kernel(weights);
}

Value codes_matrix(Builder& b, const BlockWeights& weights, const Quantization& quantization = {}) {
  const Tensor codes = weights.signed_codes().reshaped({weights.rows(), weights.blocks() * weights.block_size()});
  return block_constant(b, codes.with_quantization(quantization));
}

Value plus_times(Builder& b, Value sum, Value term, double factor) {
  if (factor != 1) term = b.times(term, factor);
  return sum ? b.plus(sum, term) : term;
}

// [..., K] as [..., 2, K]: two rows that add up to the input, of which the kernel rounds only the second, which is 255
// times smaller. The first takes 256 evenly spaced values, among them 0 and both ends, so it is the kernel's own grid.
Value in_two_digits(Builder& b, Value input) {
  constexpr double kSteps = 255;
  constexpr double kTiny = 1e-20;  // so that a row of zeros has a step
  const Value x = b.unsqueeze(input, {input.rank() - 1});
  const Value low = b.minimum(b.reduce(ReduceFn::min, x, {-1}), 0);
  const Value high = b.maximum(b.reduce(ReduceFn::max, x, {-1}), kTiny);
  const Value step = b.times(b.minus(high, low), 1 / kSteps);
  const Value above_low = b.unary(UnaryFn::round, b.divide(b.minus(x, low), step));
  const Value coarse = b.times(b.plus(above_low, b.unary(UnaryFn::round, b.divide(low, step))), step);
  return b.concat({coarse, b.minus(x, coarse)}, -2);
}

Value emit_fully_connected(Lowering& b, Value x, Value weights, Attributes options = {}) {
  Type result = x.type();
  result.shape.back() = weights.dim(0);
  options.set({"fused_activation_function", kNoActivation});
  options.set({"keep_num_dims", x.rank() > 2});
  if (!weights.is_float()) options.set({"asymmetric_quantize_inputs", 1});
  return b.emit("FULLY_CONNECTED", {x, weights, Value()}, result, std::move(options));
}

// The product as if all zero points were in the middle.
Value symmetric_product(Lowering& b, Value x, const BlockWeights& weights, bool is_exact) {
  if (weights.blocks() == 1) {
    const Quantization scales = Quantization::per_axis(weights.scales().floats(), {0}, 0);
    return emit_fully_connected(b, x, codes_matrix(b, weights, scales));
  }
  const std::vector<ScaleTerm> terms = scale_terms(weights.scales(), is_exact);
  Value sum;
  for (const CodeTerm& part : code_terms(weights)) {
    const Value codes = codes_matrix(b, part.weights);
    for (const ScaleTerm& term : terms) {
      const Value product = emit_fully_connected(b, x, codes, {{kBlockScales, term.scales}});
      sum = plus_times(b, sum, product, part.factor * term.factor);
    }
  }
  return sum;
}

// What the zero points add to that: the sum of each block of inputs, times a matrix with one weight for each block.
Value offset_product(Lowering& b, Value x, const BlockWeights& weights, const Tensor& offsets) {
  Shape blocks = x.shape();
  blocks.back() = weights.blocks();
  blocks.emplace_back(weights.block_size());
  const Value sums = weights.blocks() == 1 ? b.reduce(ReduceFn::sum, x, {-1})
                                           : b.reduce(ReduceFn::sum, b.reshape(x, blocks), {-1}, false);
  Value matrix = block_constant(b, offsets);
  if (matrix.is_half()) matrix = b.emit("DEQUANTIZE", {matrix}, matrix.type().with_dtype(DType::float32));
  return emit_fully_connected(b, sums, matrix);
}

Outcome lower_product(Lowering& b, const BlockMatMul& op, const Node& n) {
  // An ordinary hybrid layer has no layers around it, so it pays at any size.
  const bool is_hybrid = op.rounding == InputRounding::per_row && op.weights.bits() == 8 && op.weights.blocks() == 1;
  if (!(is_hybrid ? suits_kernel(op.weights) : uses_kernel(op.weights))) return Outcome::no_match();
  expect_dtype("FULLY_CONNECTED", n.input(0).type(), kFloat);
  const BlockWeights weights = with_positive_scales(op.weights);
  const bool is_exact = op.rounding == InputRounding::none;
  Value x = n.input(0);
  if (x.rank() > 3) x = b.reshape(x, {-1, x.dim(-1)});
  x = padded_to_whole_blocks(b, x, weights);

  Value y = op.rounding == InputRounding::per_row
                ? symmetric_product(b, x, weights, is_exact)
                : b.reduce(ReduceFn::sum, symmetric_product(b, in_two_digits(b, x), weights, is_exact), {-2}, false);
  if (const Tensor offsets = block_offsets(weights, is_exact)) y = b.plus(y, offset_product(b, x, weights, offsets));
  if (n.optional_input(1)) y = b.plus(y, n.input(1));
  return b.reshape(y, n.output().shape());
}

// It reads the codes that a product with these weights would, so that a tied output layer shares them.
Outcome lower_lookup(Lowering& b, const BlockGather& op, const Node& n) {
  if (op.weights.bits() == 4 && op.weights.blocks() * op.weights.block_size() % 2 != 0) return Outcome::no_match();
  const bool is_for_kernel = uses_kernel(op.weights);
  const BlockWeights weights = is_for_kernel ? with_positive_scales(op.weights) : op.weights;
  Value indices = b.reshape(b.cast(n.input(0), DType::int32), {-1});
  if (op.wraps) indices = from_the_start(b, indices, weights);
  const Type rows{DType::float32, {indices.dim(0), weights.blocks() * weights.block_size()}};
  const auto finished = [&](Value real) {
    return b.reshape(b.slice(b.reshape(real, rows.shape), 1, 0, weights.columns()), n.output().shape());
  };
  if (is_for_kernel && weights.bits() == 4 && weights.is_symmetric() && weights.scales().dtype() == DType::float16) {
    return finished(
        b.emit("EMBEDDING_LOOKUP", {indices, codes_matrix(b, weights)}, rows, {{kBlockScales, weights.scales()}}));
  }

  Value codes;
  double shift = 0;
  for (const CodeTerm& part : is_for_kernel ? code_terms(weights) : std::vector<CodeTerm>{{weights}}) {
    const Value table = codes_matrix(b, part.weights, Quantization::per_tensor(1, 0));
    codes = plus_times(b, codes, b.emit("EMBEDDING_LOOKUP", {indices, table}, rows), part.factor);
    shift += part.factor * part.weights.middle_code();
  }
  const auto for_each_block = [&](const Tensor& parameters) {
    const Value table = block_constant(b, parameters.reshaped({weights.rows(), weights.blocks(), 1}));
    return b.cast(b.add(Gather{}, {table, indices}), DType::float32);
  };
  codes = b.reshape(codes, {indices.dim(0), weights.blocks(), weights.block_size()});
  if (!weights.is_symmetric()) {
    codes = b.minus(codes, b.minus(for_each_block(weights.zero_points()), shift));
  } else if (shift != weights.middle_code()) {
    codes = b.minus(codes, weights.middle_code() - shift);
  }
  return finished(b.times(codes, for_each_block(weights.scales().cast(DType::float32))));
}

// Whether the target multiplies floats by quantized weights at all.
bool takes_hybrid_layers(const Lowering& b) {
  if (!b.options().why_illegal) return true;
  constexpr int64_t kSide = 32;
  Lowering probe(b.format(), b.options());
  const Quantization scales = Quantization::per_axis(Floats(kSide, 1), {0}, 0);
  const Value weights = probe.constant(Tensor::zeros(DType::int8, {kSide, kSide}).with_quantization(scales));
  const Value layer = emit_fully_connected(probe, probe.input({DType::float32, {1, kSide}}), weights);
  return !b.options().why_illegal(*layer.producer());
}

// DEQUANTIZE takes no blocks, so it only unpacks the codes. `AsBytes` is for a target where it takes no int4.
template <bool AsBytes>
Outcome lower_dequantize(Lowering& b, const DequantizeBlocks& op, const Node&) {
  // Every matrix would be unpacked on each run, into memory that a small device lacks. Stored floats serve it better.
  require(takes_hybrid_layers(b), "the target has no kernels for quantized weights with float activations");
  Tensor codes = op.weights.signed_codes();
  if (AsBytes) codes = Tensor::deferred(codes.type().with_dtype(DType::int8), [codes] { return codes.widened(); });
  codes = codes.with_quantization(Quantization::per_tensor(1, 0));
  const Value real = b.emit("DEQUANTIZE", {block_constant(b, codes)}, codes.type().dequantized());
  return scaled_codes(b, real, op.weights.middle_code(), op.weights);
}

}  // namespace

LoweringPatterns block_patterns() {
  LoweringPatterns patterns = with_plain_block_patterns(
      {lowering_pattern<BlockMatMul, lower_product>(), lowering_pattern<BlockGather, lower_lookup>()});
  std::erase_if(patterns, [](const LoweringPattern& each) { return each.op == &DequantizeBlocks::info; });
  patterns.push_back(lowering_pattern<DequantizeBlocks, lower_dequantize<false>>());
  patterns.push_back(lowering_pattern<DequantizeBlocks, lower_dequantize<true>>());
  return patterns;
}

}  // namespace opfit::tflite::patterns

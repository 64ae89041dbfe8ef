#include "ops/block_quantized.h"

#include <array>

#include "ops/define.h"
#include "ops/linear.h"
#include "ops/rules.h"

namespace opfit {

using namespace rules;

const OpInfo BlockMatMul::info =
    define<BlockMatMul>({.name = "BlockMatMul", .category = OpCategory::special, .max_inputs = 2});
const OpInfo BlockGather::info = define<BlockGather>({.name = "BlockGather", .category = OpCategory::special});
const OpInfo DequantizeBlocks::info = define<DequantizeBlocks>(
    {.name = "DequantizeBlocks", .category = OpCategory::special, .min_inputs = 0, .max_inputs = 0});

std::string to_string(InputRounding rounding) {
  return std::array{"none", "per_block", "per_row"}.at(static_cast<size_t>(rounding));
}

Type BlockMatMul::infer(const Types& in) const {
  const Type& x = in[0];
  require_float(x);
  require(x.rank() >= 2 && may_equal(x.dim(-1), weights.columns()), "the input is {}, but the weights are {}", x,
          weights);
  if (in.size() > 1) {
    require_same_dtype(x, in[1]);
    require_shape(in[1], {weights.rows()}, "the bias");
  }
  return {x.dtype, joined(part_of(x.shape, 0, x.rank() - 1), {weights.rows()})};
}

Tensor BlockMatMul::run(const Tensors& in, const Type& out) const {
  Tensors operands{in[0].real(), weights.real()};
  if (in.size() > 1) operands.push_back(in[1].real());
  return Op(MatMul{.transpose_b = true}).run(operands)[0].cast(out.dtype);
}

Type BlockGather::infer(const Types& in) const {
  require_index(in[0].dtype);
  return {DType::float32, joined(in[0].shape, {weights.columns()})};
}

Tensor BlockGather::run(const Tensors& in, const Type& out) const {
  Ints indices = in[0].ints();
  for (int64_t& index : indices) index += wraps && index < 0 ? weights.rows() : 0;
  return weights.real_rows(indices).reshaped(to_ints(out.shape));
}

Type DequantizeBlocks::infer(const Types&) const { return {DType::float32, {weights.rows(), weights.columns()}}; }

Tensor DequantizeBlocks::run(const Tensors&, const Type&) const { return weights.real(); }

const BlockWeights* block_weights_of(const Op& op) {
  if (const auto* product = op.as<BlockMatMul>()) return &product->weights;
  if (const auto* gather = op.as<BlockGather>()) return &gather->weights;
  const auto* dequantize = op.as<DequantizeBlocks>();
  return dequantize ? &dequantize->weights : nullptr;
}

bool may_round_input(const Op& op) {
  if (const auto* product = op.as<BlockMatMul>()) return product->rounding != InputRounding::none;
  const auto* dequantize = op.as<DequantizeBlocks>();
  return dequantize && dequantize->rounding != InputRounding::none;
}

}  // namespace opfit

#pragma once

#include "graph/block_weights.h"
#include "graph/op.h"

// Ops on block-quantized weights. The weights are a field of the op and not an input, so that no pass can transpose,
// scale or fold them, which would unpack them.
namespace opfit {

// Whether a runtime may round a product's input to 8 bits on the fly, which lets it use integer kernels. The engine
// never does.
enum class InputRounding : uint8_t {
  none,
  per_block,  // with a scale for each few dozen inputs, so that an outlier harms only its neighbours
  per_row,    // even with one scale for all the inputs of a product
};
std::string to_string(InputRounding rounding);

// (x [..., columns], optional bias [rows]) -> [..., rows]: x times the transposed weights. `x` is a float.
struct BlockMatMul {
  static const OpInfo info;
  BlockWeights weights;
  InputRounding rounding = InputRounding::none;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// (indices) -> float32[indices..., columns]: rows of the table. `wraps` is as for Gather.
struct BlockGather {
  static const OpInfo info;
  BlockWeights weights;
  bool wraps = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// () -> float32[rows, columns]. It is never folded. `simplify` fuses it with a MatMul or a Gather into the ops above.
struct DequantizeBlocks {
  static const OpInfo info;
  BlockWeights weights;
  InputRounding rounding = InputRounding::none;  // for the products that it is fused into

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

const BlockWeights* block_weights_of(const Op& op);  // null for any other op
bool may_round_input(const Op& op);                  // a block op whose InputRounding is not `none`

}  // namespace opfit

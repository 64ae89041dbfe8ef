#pragma once

#include "graph/block_weights.h"
#include "graph/op.h"

// Ops on block-quantized weights. The weights are a field of the op and not an input, so that no pass can transpose,
// scale or fold them, which would unpack them.
namespace opfit {

// (x [..., columns], optional bias [rows]) -> [..., rows]: x times the transposed weights. `x` is a float.
// `dynamic` allows a runtime to round `x` to 8 bits on the fly, as for MatMul; the engine does not.
struct BlockMatMul {
  static const OpInfo info;
  BlockWeights weights;
  bool dynamic = false;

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

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

const BlockWeights* block_weights_of(const Op& op);  // null for any other op

}  // namespace opfit

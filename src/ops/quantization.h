#pragma once

#include "graph/op.h"

namespace opfit {

// From float32, or from another quantized encoding. Ties round to even.
struct Quantize {
  static const OpInfo info;
  Encoding to;

  Type infer(const Types& in) const;
  Quantize permuted(const Perm& p) const { return {{to.dtype, opfit::permuted(to.quantization, p)}}; }
  Tensor run(const Tensors& in, const Type& out) const;
};

// To float32. A Dequantize of a constant is never folded, so that weights stay small.
struct Dequantize {
  static const OpInfo info;

  Type infer(const Types& in) const;
  Dequantize permuted(const Perm&) const { return *this; }
  Tensor run(const Tensors& in, const Type& out) const;
};

// Keeps the stored integers, and gives them another quantization, or none. It is needed because ONNX and OpenVINO IR
// keep scales in nodes, not in types: DequantizeLinear is imported as a Reinterpret and a Dequantize.
struct Reinterpret {
  static const OpInfo info;
  Quantization quantization;

  Type infer(const Types& in) const;
  Reinterpret permuted(const Perm& p) const { return {opfit::permuted(quantization, p)}; }
  Tensor run(const Tensors& in, const Type& out) const;
};

}  // namespace opfit

#pragma once

#include "graph/op.h"

// Ops that convert between symbolic sizes and tensors.
namespace opfit {

// A small tensor whose elements are symbolic sizes. It has no inputs: lowering finds tensors in the graph from which
// the sizes can be read at run time.
struct Dims {
  static const OpInfo info;
  DType dtype = DType::int64;
  Ints shape;
  Shape values;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// Binds a symbol to the value of a one-element integer tensor, and returns that tensor.
struct AsDim {
  static const OpInfo info;
  Dim symbol;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// Reads a shape at run time. Only lowering makes it, from Dims.
struct ShapeOf {
  static const OpInfo info;
  DType dtype = DType::int64;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// 0, 1, ..., count - 1.
struct Iota {
  static const OpInfo info;
  Dim count;
  DType dtype = DType::int64;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

}  // namespace opfit

#pragma once

#include "graph/op.h"

// Indices are int32 or int64. With `wraps`, a negative one counts from the end; without it, none may be negative. A
// kernel refuses an index that is out of range.
namespace opfit {

// (data, indices) -> a tensor of shape data.shape[:axis] + indices.shape[batch_dims:] + data.shape[axis + 1:]
struct Gather {
  static const OpInfo info;
  int axis = 0;
  int batch_dims = 0;
  bool wraps = false;

  Type infer(const Types& in) const;
  std::optional<Gather> permuted(const Perm& p, const Types& in) const;  // with indices of rank 1
  Tensor run(const Tensors& in, const Type& out) const;
};

// (data, indices), of the same rank. The result has the shape of the indices.
struct GatherElements {
  static const OpInfo info;
  int axis = 0;
  bool wraps = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// (data, indices). The last axis of the indices, of a known size, holds coordinates.
struct GatherND {
  static const OpInfo info;
  int batch_dims = 0;
  bool wraps = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

enum class Combine : uint8_t { replace, add, mul, min, max };
std::string to_string(Combine combine);

// (data, indices, updates)
struct ScatterND {
  static const OpInfo info;
  Combine combine = Combine::replace;
  bool wraps = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// (data, indices, updates), all of the same rank.
struct ScatterElements {
  static const OpInfo info;
  int axis = 0;
  Combine combine = Combine::replace;
  bool wraps = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// The coordinates of a boolean tensor's true elements, in row-major order: int64[rank, count].
struct NonZero {
  static const OpInfo info;
  Dim count = Dim::symbol();

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// -> (values, indices), sorted; ties go to the lower index.
struct TopK {
  static const OpInfo info;
  int axis = 0;
  Dim k;
  bool largest = true;
  DType index = DType::int64;

  Types infer(const Types& in) const;
  TopK permuted(const Perm& p) const { return {p.position_of(axis), k, largest, index}; }
  Tensors run(const Tensors& in, const Types& out) const;
};

}  // namespace opfit

#pragma once

#include "graph/op.h"

namespace opfit {

// Also stands for Squeeze, Unsqueeze and Flatten. The shape is explicit: it has no -1, and 0 means a size of 0.
struct Reshape {
  static const OpInfo info;
  Shape shape;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

struct Transpose {
  static const OpInfo info;
  Perm perm;

  Type infer(const Types& in) const;
  Transpose permuted(const Perm& p) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// Takes `count` elements, `step` apart, from `start`. All lie inside the axis. The step may be negative.
struct Range {
  Dim start, count;
  int64_t step = 1;

  static Range whole(Dim size) { return {0, size}; }
  // As NumPy's begin:end:step. A missing bound is open; a negative one counts from the end; both are clamped.
  static Range resolve(std::optional<Dim> begin, std::optional<Dim> end, int64_t step, Dim size);

  bool covers(Dim size) const { return start == 0 && count == size && step == 1; }
  bool operator==(const Range&) const = default;
};
std::string to_string(const Range& range);

// Also stands for Split (one Slice for each part) and Reverse (a step of -1).
struct Slice {
  static const OpInfo info;
  std::vector<Range> ranges;  // one for each axis

  static Slice whole(const Shape& shape);

  Type infer(const Types& in) const;
  Slice permuted(const Perm& p) const { return {p.apply(ranges)}; }
  Tensor run(const Tensors& in, const Type& out) const;
};

// All inputs have the same encoding.
struct Concat {
  static const OpInfo info;
  int axis = 0;

  Type infer(const Types& in) const;
  Concat permuted(const Perm& p) const { return {p.position_of(axis)}; }
  Tensor run(const Tensors& in, const Type& out) const;
};

enum class PadMode : uint8_t { constant, reflect, symmetric, edge, wrap };
std::string to_string(PadMode mode);

struct Pad {
  static const OpInfo info;
  Shape before, after;  // one for each axis; not negative
  PadMode mode = PadMode::constant;
  double value = 0;  // a real value, so a quantized tensor is padded with its zero point

  Type infer(const Types& in) const;
  Pad permuted(const Perm& p) const { return {p.apply(before), p.apply(after), mode, value}; }
  Tensor run(const Tensors& in, const Type& out) const;
};

// The input has the rank of `shape`, and each of its sizes is 1 or that of `shape`.
struct Broadcast {
  static const OpInfo info;
  Shape shape;

  Type infer(const Types& in) const;
  Broadcast permuted(const Perm& p) const { return {p.apply(shape)}; }
  Tensor run(const Tensors& in, const Type& out) const;
};

struct Tile {
  static const OpInfo info;
  Shape repeats;  // one for each axis

  Type infer(const Types& in) const;
  Tile permuted(const Perm& p) const { return {p.apply(repeats)}; }
  Tensor run(const Tensors& in, const Type& out) const;
};

// The order of channels in the tensor that has more of them, as ONNX's DCR and CRD modes: (block row, block column,
// channel) or (channel, block row, block column).
enum class BlockOrder : uint8_t { dcr, crd };
std::string to_string(BlockOrder order);

// Rank 4.
struct DepthToSpace {
  static const OpInfo info;
  int64_t block = 2;
  BlockOrder order = BlockOrder::dcr;
  bool channels_last = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

struct SpaceToDepth {
  static const OpInfo info;
  int64_t block = 2;
  BlockOrder order = BlockOrder::dcr;
  bool channels_last = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

}  // namespace opfit

#pragma once

#include "formats/common/size_operands.h"

// Op converters for the array ops that TensorFlow and TFLite define alike: all their parameters are inputs.
namespace opfit {

inline Outcome import_expand_dims(Builder& b, const Node& n) {
  return b.unsqueeze(n.input(0), {axis_operand(n, 1, n.input(0).rank() + 1)});
}

inline Outcome import_transpose(Builder& b, const Node& n) {
  return b.transpose(n.input(0), Perm(resolve_axes(constant_ints(n, 1), n.input(0).rank())));
}

inline Outcome import_split_v(Builder& b, const Node& n) {
  return split_by(b, n.input(0), axis_operand(n, 2, n.input(0).rank()), n.input(1));
}

inline Outcome import_slice(Builder& b, const Node& n) { return slice_by(b, n.input(0), n.input(1), n.input(2)); }

inline Outcome import_reverse(Builder& b, const Node& n) {
  Value x = n.input(0);
  for (const int64_t axis : resolve_axes(constant_ints(n, 1), x.rank())) x = b.reverse(x, static_cast<int>(axis));
  return x;
}

inline Outcome import_tile(Builder& b, const Node& n) { return b.add(Tile{b.to_dims(n.input(1), true)}, n.input(0)); }

inline Outcome import_broadcast_to(Builder& b, const Node& n) {
  return b.broadcast_to(n.input(0), b.to_dims(n.input(1), true));
}

inline Outcome import_fill(Builder& b, const Node& n) {
  return b.broadcast_to(b.reshape(n.input(1), {}), b.to_dims(n.input(0), true));
}

inline Outcome import_rank(Builder& b, const Node& n) { return b.dim(n.input(0).rank(), DType::int32); }

inline Outcome import_range(Builder& b, const Node& n) {
  return numbers_between(b, n.input(0), n.input(1), n.input(2));
}

}  // namespace opfit

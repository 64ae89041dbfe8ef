#pragma once

#include "ops/movement.h"

namespace opfit {

// A reshape to `shape`, followed by a transpose.
struct Shuffle {
  Shape shape;
  Perm perm;

  Shuffle undone() const { return {perm.apply(shape), perm.inverse()}; }
};

// What a DepthToSpace does to the elements of a tensor with the shape `deep`.
Shuffle depth_to_space_shuffle(const Shape& deep, int64_t block, BlockOrder order, bool channels_last);

}  // namespace opfit

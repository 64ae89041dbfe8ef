#pragma once

#include "graph/tensor.h"

namespace opfit::engine {

// Hands out tensors whose memory comes back when they are dropped: fresh pages cost more than most kernels do.
// The tensors may outlive it.
class Buffers {
 public:
  Buffers();

  Tensor floats(Ints shape) const;  // uninitialized

 private:
  class Shelf;
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace opfit::engine

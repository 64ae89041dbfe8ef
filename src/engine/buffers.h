#pragma once

#include "graph/tensor.h"

namespace opfit::engine {

// A memory pool for tensors: their memory returns to it when they are dropped, since the page faults of new memory cost
// more than most kernels do. The tensors may outlive the pool.
class Buffers {
 public:
  Buffers();

  Tensor floats(Ints shape) const;  // uninitialized

 private:
  class Shelf;
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace opfit::engine

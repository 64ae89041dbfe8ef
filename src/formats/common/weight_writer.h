#pragma once

#include <unordered_map>

#include "graph/tensor.h"
#include "support/platform/file.h"

namespace opfit {

// Writes tensors to a file of weights, and equal contents once.
class WeightWriter {
 public:
  struct Place {
    uint64_t offset;
    uint64_t size;
  };

  explicit WeightWriter(Sink& sink) : sink_(sink) {}

  Place write(const Tensor& tensor, uint64_t alignment);

 private:
  Sink& sink_;
  std::unordered_multimap<size_t, std::pair<Tensor, Place>> written_;  // by the hash of their bytes
};

}  // namespace opfit

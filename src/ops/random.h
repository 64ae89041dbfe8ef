#pragma once

#include "graph/op.h"

namespace opfit {

enum class Distribution : uint8_t {
  uniform,  // from 0 up to, but not including, 1
  normal,   // mean 0, standard deviation 1
};
std::string to_string(Distribution distribution);

// New float32 noise on each call. It is never folded, and two equal nodes are never merged. The formats' other random
// ops are imported as arithmetic on this one.
struct Random {
  static const OpInfo info;
  Distribution distribution = Distribution::uniform;
  Shape shape;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// Makes the noise that this thread draws from now on repeatable.
void seed_noise(uint64_t seed);

}  // namespace opfit

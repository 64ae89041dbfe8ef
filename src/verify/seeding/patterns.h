#pragma once

#include "support/text.h"

// Made-up data in [0, 1), in row-major order.
namespace opfit {

// SplitMix64, so that every standard library gives the same numbers.
class SeededRandom {
 public:
  explicit SeededRandom(uint64_t seed) : state_(seed) {}

  double next() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return static_cast<double>((z ^ (z >> 31)) >> 11) * 0x1p-53;
  }
  double between(double low, double high) { return low + next() * (high - low); }

 private:
  uint64_t state_;
};

// Whether it is a batch of pictures or one picture, with 1, 3 or 4 channels before or after the rows and columns.
bool is_picture(const Ints& shape);

// What suits the shape: a scene of textured shapes for pictures, waves for other large tensors, and else noise.
std::vector<double> pattern(const Ints& shape, SeededRandom& random);

}  // namespace opfit

#pragma once

#include <functional>
#include <random>

#include "graph/tensor.h"

namespace opfit::testing {

// Seeded choices for property tests.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high);  // both included
  double real(double low, double high);
  bool chance(double probability = 0.5) { return real(0, 1) < probability; }
  int axis(int rank) { return static_cast<int>(between(0, rank - 1)); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  Ints sizes(int64_t rank, int64_t low = 1, int64_t high = 5);
  Ints axes(int rank);  // a sorted subset that is not empty
  Perm perm(int rank);
  Encoding quantized(DType dtype = DType::int8);  // per tensor, covering a few units around zero

  // Floats and plain integers lie in [low, high]; a quantized tensor uses its whole stored range.
  Tensor tensor(const Type& type, double low = -3, double high = 3);
  Tensor floats(const Ints& shape, double low = -3, double high = 3);

 private:
  std::mt19937_64 engine_;
};

// Runs `check` with seeds 0 to count - 1, and stops at the first that fails, naming it.
void for_random_cases(int count, const std::function<void(Random&)>& check);

}  // namespace opfit::testing

#pragma once

#include "graph/tensor.h"

// Measures how far apart two inner tensors are.
namespace opfit {

struct Gap {
  double error = 0;
  std::string detail;  // why it is infinite
};

// The largest difference of the real values as a share of the largest expected one, or `by_norm` the same in
// root mean squares. One step of a quantized tensor counts as none. `floor` is added to the expected size, so that what
// cancels to nearly zero is not held to its own rounding errors.
Gap gap_between(const Tensor& expected, const Tensor& got, bool by_norm, double floor);

double largest_magnitude(const Tensor& tensor);  // of its finite real values
bool has_infinity(const Tensor& tensor);

// The same elements in another order and shape.
struct Relayout {
  Ints view;  // the shape that is transposed
  Perm perm;
  Ints shape;

  Tensor apply(const Tensor& tensor) const;  // one of another size comes back as it is
};

// Statistics and samples of a tensor: enough to recognise it in any layout.
struct TensorSummary {
  explicit TensorSummary(const Tensor& tensor);

  Ints shape;
  int64_t count = 0;
  double mean = 0, mean_magnitude = 0, root_mean_square = 0, lowest = 0, highest = 0;
  Ints places;
  std::vector<float> samples;

  bool is_uniform() const { return lowest == highest; }
};

double statistics_gap(const TensorSummary& a, const TensorSummary& b);  // whatever their layouts

std::vector<Relayout> possible_layouts(const Ints& from, const Ints& to);  // the likeliest first

// The layout in which `real`, a float32 tensor, best agrees with the summary's samples, and their relative error.
std::pair<Relayout, double> best_layout(const TensorSummary& summary, const Tensor& real);

}  // namespace opfit

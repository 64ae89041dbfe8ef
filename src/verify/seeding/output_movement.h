#pragma once

#include "verify/model_under_test.h"

namespace opfit {

// Tracks how far each output has moved away from what it was in a first call. An output that hardly moves, because it
// is blank, saturated or mostly bias, would look the same in a damaged model.
class OutputMovement {
 public:
  OutputMovement(const ModelUnderTest& model, const Tensors& first);

  void note(const Tensors& outputs);
  bool is_enough() const;  // for every output that depends on the values of an input
  // Whether these move an output that has hardly changed `factor` times as far as any call so far, and none overflows.
  bool gains(const Tensors& outputs, double factor) const;

 private:
  double movement(size_t output, const Tensor& now) const;

  const ModelUnderTest& model_;
  Tensors first_;
  double enough_;
  std::vector<double> moved_;  // as a share of the output's length
};

}  // namespace opfit

#pragma once

#include "ops/builder.h"

// Fourier transforms as multiplications by the DFT matrix. The last axis of a tensor has size 1 for real numbers, or
// size 2 for the real and imaginary parts of complex ones.
namespace opfit {

int64_t transform_length(Dim length);  // refuses a dynamic length, or one whose DFT matrix would be too large

struct Fourier {
  int axis = 0;
  std::optional<Dim> length;  // the signal is truncated or zero-padded to this length
  bool inverse = false;
  bool onesided = false;  // the spectrum is the first half of a real signal's
};

// With a dynamic length, the graph computes the DFT matrix on each run.
Value fourier_transform(Builder& b, Value x, const Fourier& how);

// [batch, samples, parts] -> [batch, frames, frequencies, 2]. The window may be null.
Value short_time_transform(Builder& b, Value x, Value window, Dim length, int64_t step, bool onesided);

}  // namespace opfit

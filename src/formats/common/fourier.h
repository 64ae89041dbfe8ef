#pragma once

#include "ops/builder.h"

// Fourier transforms as products with their basis. The last axis holds a real number, or the parts of a complex one.
namespace opfit {

int64_t transform_length(Dim length);  // refuses one that is not fixed, or whose basis would be too large

struct Fourier {
  int axis = 0;
  std::optional<Dim> length;  // of the signal, which is cut or filled up to it
  bool inverse = false;
  bool onesided = false;  // the spectrum is the first half of a real signal's
};

// With a dynamic length, the graph computes the basis on each run.
Value fourier_transform(Builder& b, Value x, const Fourier& how);

// [batch, samples, parts] -> [batch, frames, frequencies, 2]. The window may be null.
Value short_time_transform(Builder& b, Value x, Value window, Dim length, int64_t step, bool onesided);

}  // namespace opfit

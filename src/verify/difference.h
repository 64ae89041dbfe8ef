#pragma once

#include "verify/subject.h"

namespace opfit {

// How closely two runs must agree.
struct Tolerance {
  Precision precision = Precision::full;
  bool has_real_numbers = true;  // without any, integers must be equal
  std::optional<double> limit;   // in place of the precision's own
};

enum class Measure : uint8_t {
  largest,  // the largest difference, as a share of the largest expected value
  norm,     // the length of the difference, as a share of that of the expected values; one step of an integer is free
  unequal,  // the share of the elements that differ
  rows,     // the share of the rows that the other side has nowhere
  type,     // the types or shapes differ
};

struct Difference {
  Measure measure = Measure::largest;
  double error = 0;
  double limit = 0;
  double largest = 0;  // the largest difference between two stored values
  std::string detail;  // a difference of types, or the one slice that was measured

  bool is_within() const { return error <= limit; }
};

// `quantization` says what the stored values of both mean.
Difference difference(const Tensor& expected, const Tensor& got, const Tolerance& tolerance,
                      const Quantization& quantization = {});

// One for each output. Ranked outputs that differ are compared as sets of rows, if their scores agree and tie.
std::vector<Difference> differences(const std::vector<OutputSpec>& outputs, const Tensors& expected, const Tensors& got,
                                    const Tolerance& tolerance);

// Whether an output was empty, zero or one value throughout in all of its runs, as a wrong model's may be too.
bool is_blank(const Tensors& runs, const Quantization& quantization);

bool has_nan(const Tensor& tensor);

}  // namespace opfit

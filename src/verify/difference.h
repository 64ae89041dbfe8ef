#pragma once

#include "verify/model_under_test.h"

namespace opfit {

// How closely two runs must agree.
struct Tolerance {
  Precision precision = Precision::full;
  bool has_real_numbers = true;  // without any, integers must be equal
  std::optional<double> limit;   // replaces the default limit for that precision
};

enum class Measure : uint8_t {
  largest,  // the largest difference, as a share of the largest expected value
  norm,     // the relative L2 error; in integers, a difference of one step counts as none
  unequal,  // the share of the elements that differ
  rows,     // the share of the expected rows that the result has in no position
  type,     // the types or shapes differ
  // These three judge only a change of precision.
  top,         // the share of the clear top classes that changed
  detections,  // the share of the high scores that came or went
  levels,      // the factor by which a part of the output has fewer distinct values
};

std::string to_string(Measure measure);

struct Difference {
  Measure measure = Measure::largest;
  double error = 0;
  double limit = 0;
  double largest = 0;  // the largest difference between two stored values
  std::string detail;  // a difference of types, or the one slice that was measured

  bool is_within() const { return error <= limit; }
  double badness() const { return error == 0 ? 0 : error / std::max(limit, 1e-30); }
};

double limit_of(const Tolerance& tolerance);

Difference difference(const Tensor& expected, const Tensor& got, const Tolerance& tolerance,
                      const OutputSpec& output = {});

// Scores that a mask has set to -1e4 or less would dwarf the others. Those that agree to within `limit` become zeros.
template <class Number>
void drop_masked(std::vector<Number>& want, std::vector<Number>& have, double limit);

// One for each output. Ranked outputs that differ are compared as sets of rows, if their scores agree and tie.
std::vector<Difference> differences(const std::vector<OutputSpec>& outputs, const Tensors& expected, const Tensors& got,
                                    const Tolerance& tolerance);

// Whether an output was empty, zero or one value throughout in all of its runs, as a wrong model's may be too.
bool is_blank(const Tensors& runs, const Quantization& quantization);

// Whether an output was the same in all of its runs, to within rounding.
bool stands_still(const Tensors& runs);

bool has_nan(const Tensor& tensor);

}  // namespace opfit

#pragma once

#include "ops/builder.h"

// Elementwise functions that several formats have and core lacks, built from core ops.
namespace opfit {

constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;

Value widened(Builder& b, Value x);                 // casts a 16-bit float to float32; leaves other dtypes
Value both(Builder& b, Value first, Value second);  // logical and; a null operand is true

Value softsign(Builder& b, Value x);

// Unlike log(1 + x) and exp(x) - 1, these keep their relative precision near 0.
Value log_one_plus(Builder& b, Value x);
Value exp_minus_one(Builder& b, Value x);

Value one_minus_erf(Builder& b, Value x);  // erfc, which keeps its relative precision for large x

}  // namespace opfit

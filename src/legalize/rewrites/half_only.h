#pragma once

#include <string_view>

// The rewrites that are right over the range of float16, but not over that of float32. They are tried only for a target
// that computes in float16.
namespace opfit {

constexpr std::string_view kExpBySigmoids = "exp-by-sigmoids";
constexpr std::string_view kTruncateHalfAsFloat = "truncate-half-as-float";

constexpr bool needs_half_arithmetic(std::string_view rewrite) {
  return rewrite == kExpBySigmoids || rewrite == kTruncateHalfAsFloat;
}

}  // namespace opfit

#pragma once

namespace opfit {

// Adding 1.5 * 2^23 and subtracting it again rounds to the nearest integer, ties to even. Unlike std::round, it
// vectorizes.
inline float nearest_within(float x, float low, float high) {
  x = x < low ? low : x;
  x = x > high ? high : x;
  return x + 0x1.8p23F - 0x1.8p23F;
}

}  // namespace opfit

#pragma once

#include "graph/node.h"

namespace opfit {

// A number or a word.
struct Datum {
  Datum(double given) : number(given) {}
  Datum(int64_t given) : number(static_cast<double>(given)) {}
  Datum(std::string given) : word(std::move(given)) {}

  double number = 0;
  std::string word;  // empty for a number

  bool operator==(const Datum& other) const;  // ignores letter case
};
std::string to_string(const Datum& datum);

using Data = std::vector<Datum>;

// How a profile's keys find an axis.
enum class AxisNaming : uint8_t {
  from_end,  // profiles of version 1: depth is the last axis in every format, with width and height before it
  by_role,   // as the format's op schema says
};

}  // namespace opfit

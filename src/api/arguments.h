#pragma once

#include "opfit/common.h"
#include "verify/model_under_test.h"

// Options that are given as text.
namespace opfit {

struct Assignment {
  std::string name;  // may be empty
  std::string value;
};

Assignment parse_assignment(std::string_view text);  // "NAME=VALUE" or "VALUE"
Ints parse_sizes(std::string_view text);             // "1,3,?,?", "[1,3,-1,-1]" or "1x3x224x224"; dynamic is -1
std::vector<FixedShape> parse_shapes(const Strings& texts);

}  // namespace opfit

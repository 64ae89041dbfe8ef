#pragma once

#include "target/facts.h"

// Facts that are worked out from a TFLite layer's shapes, options and constant operands. A dynamic batch counts as 1.
namespace opfit {

std::vector<Fact<const Node&>> with_geometry(std::vector<Fact<const Node&>> facts);
std::vector<Fact<Value>> with_geometry(std::vector<Fact<Value>> facts);

}  // namespace opfit

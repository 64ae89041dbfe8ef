#pragma once

#include "ops/all.h"

namespace opfit {

// Whether the node only stores the same values in another way.
inline bool only_recodes(const Node& node) {
  return node.as<Cast>() || node.as<Quantize>() || node.as<Dequantize>() || node.as<Reinterpret>();
}

}  // namespace opfit

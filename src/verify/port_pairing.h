#pragma once

#include "passes/io_map.h"
#include "verify/model_under_test.h"

namespace opfit {

// The I/O map between two files that opfit did not convert itself. Ports are paired by name, or else by position, and
// may differ in element type or in where their channels are. Extra ports in either model must be state, and `other`
// must hold inside any state that only the reference exposes. Refuses what cannot be paired.
IoMap pair_ports(const ModelUnderTest& reference, const ModelUnderTest& other);

}  // namespace opfit

#pragma once

#include "graph/model.h"

namespace opfit {

// Throws Blocked, as "FAILURE: 2 of 212 layers are blocked", unless there are no problems.
void block_on(Problems problems, std::string_view failure, size_t layer_count);

}  // namespace opfit

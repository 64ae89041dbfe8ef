#pragma once

#include "graph/model.h"
#include "opfit/error.h"

namespace opfit {

// For the catch block at the edge of the API: throws the current exception as an Error.
[[noreturn]] void rethrow_as_error();

}  // namespace opfit

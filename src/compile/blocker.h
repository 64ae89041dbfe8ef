#pragma once

#include "graph/model.h"

namespace opfit {

// Ends a compilation at a step that has found layers which it cannot convert.
struct Blocker {
  std::string model_name;
  Dialect format;          // of the result
  size_t layer_count = 0;  // of the source

  void check(const Problems& problems) const {
    block_on(problems, fmt::format("{} cannot be converted to {}", model_name, format), layer_count);
  }
};

}  // namespace opfit

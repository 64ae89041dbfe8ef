#pragma once

#include "graph/dim.h"
#include "support/error.h"

// Some spellings and rewrites list something for each cell of an axis. A file can declare any size at no cost.
namespace opfit {

constexpr int64_t kLongestTable = int64_t{1} << 20;

inline int64_t table_length(Dim size) {
  require(size.value() <= kLongestTable, "it would take a table for {} cells; at most {} are listed", size,
          kLongestTable);
  return size.value();
}

}  // namespace opfit

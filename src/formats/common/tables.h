#pragma once

#include "graph/dim.h"
#include "support/error.h"

// Some lowering patterns and rewrites build a table with an entry for each index of an axis. A tiny file can declare a
// huge axis, so the length of such tables is limited.
namespace opfit {

constexpr int64_t kLongestTable = int64_t{1} << 20;

inline int64_t table_length(Dim size) {
  require(size.value() <= kLongestTable, "it would take a table for {} cells; at most {} are listed", size,
          kLongestTable);
  return size.value();
}

}  // namespace opfit

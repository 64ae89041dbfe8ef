#pragma once

#include "graph/perm.h"

namespace opfit {

// Names the axes of a tensor, as "nchw" does.
struct Layout {
  std::string letters;  // one for each axis, '?' for one without a name, and "..." for any number of those
  std::string name;     // for messages: as the user wrote it

  // Exactly one letter or '?' for each axis. BadInput for another rank, or a letter that repeats.
  std::string axes(int rank) const;
};

// The transpose between two results of Layout::axes. Unnamed axes keep their order.
Perm layout_change(const std::string& from, const std::string& to);

}  // namespace opfit

#pragma once

#include "api/conversion.h"

namespace opfit {

// One letter for each axis, '?' where it has no name: "nchw", "[n,c,h,w]", "n...c". BadInput for another rank.
std::string parse_layout(std::string_view text, int rank);

// The transpose from one layout to another. Unnamed axes keep their order.
Perm layout_change(const std::string& from, const std::string& to);

// The two sides of the "FROM" or "FROM->TO" that --layout gives for this port; empty where it gives none.
std::pair<std::string, std::string> layouts_of(const Conversion& conversion, const std::string& port);

// The axis that --layout marks with `letter`, if any; `fallback` for a port without a layout.
std::optional<int> axis_of(const Conversion& conversion, const std::string& port, int rank, char letter,
                           std::optional<int> fallback);

}  // namespace opfit

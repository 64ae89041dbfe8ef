#pragma once

#include <optional>
#include <string_view>

namespace opfit {

// The whole text as std::from_chars reads a double, in any locale. Nothing if it is no number, or out of range.
std::optional<double> read_double(std::string_view text);

}  // namespace opfit

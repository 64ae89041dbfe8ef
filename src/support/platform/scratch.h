#pragma once

#include <string_view>

namespace opfit {

// Starts the name of a folder that is removed before the command ends. Files in one are not synced.
constexpr std::string_view kScratchPrefix = "opfit-scratch-";

}  // namespace opfit

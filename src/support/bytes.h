#pragma once

#include <cstddef>
#include <span>

namespace opfit {

using Bytes = std::span<const std::byte>;

}  // namespace opfit

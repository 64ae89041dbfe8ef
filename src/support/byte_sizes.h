#pragma once

#include <optional>

#include "support/text.h"

// Amounts of RAM, which come in powers of two whether or not people write the "i".
namespace opfit {

std::optional<int64_t> parse_memory_size(std::string_view text);  // "262144", "256k", "1.5 MB" or "512KiB"
std::string memory_text(int64_t bytes);                           // "1.59 MiB"; rounded up

}  // namespace opfit

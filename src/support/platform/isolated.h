#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "support/bytes.h"

namespace opfit {

using IsolatedWork = std::vector<uint8_t> (*)(Bytes input);  // it must depend on nothing but its input

// Runs `work` in another process, for libraries that a damaged file can crash or hang. Returns its result, or nothing
// if it crashed, threw, or used more than `cpu_seconds`.
std::optional<std::vector<uint8_t>> run_isolated(IsolatedWork work, Bytes input, int cpu_seconds);

}  // namespace opfit

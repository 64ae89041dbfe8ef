#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace opfit {

// Runs `work` in a copy of this process, for libraries that a damaged file can crash or hang. Returns its result, or
// nothing if it crashed, threw, or used more than `cpu_seconds`.
std::optional<std::vector<uint8_t>> run_isolated(const std::function<std::vector<uint8_t>()>& work, int cpu_seconds);

}  // namespace opfit

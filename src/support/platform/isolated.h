#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "support/bytes.h"

namespace opfit {

// A function that depends on nothing but its input. Define one at namespace scope: on Windows, which cannot copy a
// process, a new process finds it by its name.
struct IsolatedWork {
  using Function = std::vector<uint8_t> (*)(Bytes input);

  IsolatedWork(std::string_view name, Function run) noexcept
      : name(name), run(run), previous(std::exchange(last, this)) {}
  IsolatedWork(const IsolatedWork&) = delete;
  IsolatedWork& operator=(const IsolatedWork&) = delete;

  std::string_view name;
  Function run;
  const IsolatedWork* previous;
  static inline const IsolatedWork* last = nullptr;  // of all that are defined
};

// Runs `work` in another process, for libraries that a damaged file can crash or hang. Returns its result, or nothing
// if it crashed, threw, or used more than `cpu_seconds`.
std::optional<std::vector<uint8_t>> run_isolated(const IsolatedWork& work, Bytes input, int cpu_seconds);

}  // namespace opfit

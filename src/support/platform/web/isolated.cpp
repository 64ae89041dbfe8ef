#include "support/platform/isolated.h"

#include <new>

namespace opfit {

// The page gives each command a module of its own, and survives its crash. The user can cancel one that hangs.
std::optional<std::vector<uint8_t>> run_isolated(const IsolatedWork& work, Bytes input, int /*cpu_seconds*/) try {
  return work.run(input);
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace opfit

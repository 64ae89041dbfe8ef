#include "formats/common/memory_planner.h"

#include <algorithm>
#include <numeric>

namespace opfit {

Ints live_bytes(const std::vector<Lifetime>& buffers, size_t steps) {
  Ints changes(steps + 1);
  for (const Lifetime& buffer : buffers) {
    if (buffer.last < 0 || buffer.first >= std::ssize(changes)) continue;
    changes[std::max(buffer.first, 0)] += buffer.bytes;
    changes[std::min<size_t>(buffer.last + 1, steps)] -= buffer.bytes;
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  changes.pop_back();
  return changes;
}

int64_t tensor_bytes(const Ints& sizes, int element_bytes) {
  constexpr double kMostBytes = 1e12;
  double bytes = element_bytes;
  for (const int64_t size : sizes) bytes = std::min(bytes * static_cast<double>(size), kMostBytes);
  return static_cast<int64_t>(bytes);
}

int64_t rounded_up(int64_t number, int64_t multiple) { return (number + multiple - 1) / multiple * multiple; }

}  // namespace opfit

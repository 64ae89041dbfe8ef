#include <mach-o/dyld.h>

#include <algorithm>
#include <array>
#include <climits>
#include <thread>

#include "support/platform/paths.h"
#include "support/platform/system.h"

namespace opfit {

std::string_view system_name() { return "macOS"; }

Path program_path() {
  std::array<char, PATH_MAX> path{};
  uint32_t size = path.size();
  return _NSGetExecutablePath(path.data(), &size) == 0 ? real_path(path.data()) : Path();
}

int usable_cores() { return std::max(1, static_cast<int>(std::thread::hardware_concurrency())); }

void prefer_huge_pages(void*, size_t) {}  // macOS has no such advice

}  // namespace opfit

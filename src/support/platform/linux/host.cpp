#include <sched.h>
#include <sys/mman.h>

#include <algorithm>

#include "support/platform/system.h"

namespace opfit {

std::string_view system_name() { return "Linux"; }

Path program_path() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

int usable_cores() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return std::max(1, CPU_COUNT(&cores));
}

void prefer_huge_pages(void* block, size_t size) {
  constexpr size_t kHugePage = size_t{1} << 21;
  if (std::align(kHugePage, kHugePage, block, size) != nullptr)
    madvise(block, size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace opfit

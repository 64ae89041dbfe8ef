#include "support/platform/system.h"

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "support/interrupt.h"

namespace opfit {

Path program_path() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

int usable_cores() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return std::max(1, CPU_COUNT(&cores));
}

bool is_stderr_a_terminal() { return isatty(STDERR_FILENO) != 0; }

bool is_stdin_a_terminal() { return isatty(STDIN_FILENO) != 0; }

std::string read_typed_line() {
  std::string line;
  pollfd request{STDIN_FILENO, POLLIN, 0};
  for (char letter = 0;; line += letter) {
    while (poll(&request, 1, 100) <= 0) poll_interrupt();
    if (read(STDIN_FILENO, &letter, 1) != 1 || letter == '\n') return line;
  }
}

Path user_data_folder() {
  if (const char* data = std::getenv("XDG_DATA_HOME"); data && Path(data).is_absolute()) return data;
  const char* home = std::getenv("HOME");
  return home && *home ? Path(home) / ".local/share" : Path();
}

void set_environment(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

void prepend_to_search_path(const char* name, const Path& folder) {
  const char* others = std::getenv(name);
  set_environment(name, others && *others ? folder.string() + ":" + others : folder.string());
}

void prefer_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{1} << 21;
  if (std::align(kHugePage, kHugePage, block, size) != nullptr)
    madvise(block, size / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace opfit

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "support/platform/native_files.h"

namespace opfit::native {

Mapping map_file(const Path& path, std::error_code& error) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status{};
  const bool is_open = descriptor >= 0 && fstat(descriptor, &status) == 0;
  const auto size = static_cast<size_t>(status.st_size);
  void* const data = size == 0 ? nullptr : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (!is_open || data == MAP_FAILED) error.assign(errno, std::generic_category());
  if (descriptor >= 0) close(descriptor);
  if (error || size == 0) return {};
  return {std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); }), size};
}

}  // namespace opfit::native

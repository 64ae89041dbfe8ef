#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <new>

#include "support/platform/native_files.h"

namespace opfit::native {

// A browser cannot map a file, so it is read. The browser holds each piece once more on its way, so pieces are small.
Mapping map_file(const Path& path, std::error_code& error) {
  constexpr size_t kPiece = size_t{1} << 24;
  constexpr std::align_val_t kAlignment{64};

  const size_t size = std::filesystem::file_size(path, error);
  if (error || size == 0) return {};
  const std::shared_ptr<void> block(operator new(size, kAlignment),
                                    [](void* start) { operator delete(start, kAlignment); });
  const int descriptor = open(path.c_str(), O_RDONLY);
  if (descriptor < 0) error.assign(errno, std::generic_category());
  for (size_t done = 0; done < size && !error;) {
    const ssize_t count = read(descriptor, static_cast<char*>(block.get()) + done, std::min(kPiece, size - done));
    if (count <= 0) error.assign(count < 0 ? errno : EIO, std::generic_category());
    done += count;
  }
  if (descriptor >= 0) close(descriptor);
  return error ? Mapping{} : Mapping{block, size};
}

}  // namespace opfit::native

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <new>

#include "support/platform/native_files.h"

namespace opfit::native {

// A browser cannot map a file, so it is read. The browser holds each piece once more on its way, so pieces are small.
Mapping map_file(const Path& path, std::error_code& error) {
  constexpr size_t kPiece = size_t{1} << 24;
  constexpr std::align_val_t kAlignment{64};

  // Opening comes first, since that is when the page refuses a file that is too large.
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) error.assign(errno, std::generic_category());
  const size_t size = file ? std::filesystem::file_size(path, error) : 0;
  if (error || size == 0) return {};
  const std::shared_ptr<void> block(operator new(size, kAlignment),
                                    [](void* start) { operator delete(start, kAlignment); });
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        read(fileno(file.get()), static_cast<char*>(block.get()) + done, std::min(kPiece, size - done));
    if (count <= 0) {
      error.assign(count < 0 ? errno : EIO, std::generic_category());
      return {};
    }
    done += count;
  }
  return {block, size};
}

}  // namespace opfit::native

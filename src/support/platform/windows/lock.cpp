#include "support/platform/lock.h"

#include <io.h>

#include "support/error.h"
#include "support/platform/windows/win32.h"

namespace opfit {

// To have the file open, and share it with nobody, is to hold the lock. No child process outlives a killed parent.
FileLock::FileLock(const Path& path)
    : descriptor_(win32::to_descriptor(win32::open(path, GENERIC_WRITE, 0, OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL))),
      is_held_(descriptor_ >= 0) {
  const std::error_code error = win32::last_error();
  if (!is_held_ && error.value() != ERROR_SHARING_VIOLATION)
    bad_input("cannot write {}: {}", path.string(), error.message());
}

FileLock::~FileLock() {
  if (is_held_) _close(descriptor_);
}

}  // namespace opfit

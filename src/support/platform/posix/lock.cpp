#include "support/platform/lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "support/error.h"

namespace opfit {

// Child processes inherit the descriptor, so one that outlives a killed parent still holds the lock.
FileLock::FileLock(const Path& path) : descriptor_(open(path.c_str(), O_RDWR | O_CREAT, 0666)) {
  if (descriptor_ < 0) bad_input("cannot write {}: {}", path.string(), std::strerror(errno));
  is_held_ = flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;  // some file systems have no locks
}

FileLock::~FileLock() { close(descriptor_); }

}  // namespace opfit

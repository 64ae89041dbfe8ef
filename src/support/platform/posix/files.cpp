#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "support/interrupt.h"
#include "support/platform/native_files.h"
#include "support/platform/paths.h"

namespace opfit::native {
namespace {

constexpr size_t kMostAtOnce = size_t{1} << 30;  // macOS refuses to write 2 GB

std::error_code error_unless(bool succeeded) { return {succeeded ? 0 : errno, std::generic_category()}; }

// Faults in the pages of a mapped file all at once. Inside write(), each page fault would end the copy early.
void map_pages([[maybe_unused]] Bytes bytes) {
#ifdef MADV_POPULATE_READ
  constexpr size_t kWorthACall = size_t{1} << 18;
  if (bytes.size() <= kWorthACall) return;
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<std::byte*>(bytes.data() - into_page), into_page + bytes.size(), MADV_POPULATE_READ);
#endif
}

bool flush_to_disk(int descriptor) {
#ifdef F_FULLFSYNC
  if (fcntl(descriptor, F_FULLFSYNC) == 0) return true;  // on macOS, fsync() leaves the data in the drive's cache
#endif
  return fsync(descriptor) == 0 || errno == EINVAL;  // EINVAL: syncing is not supported
}

}  // namespace

int create_file(const Path& path, std::error_code& error) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  error = error_unless(descriptor >= 0);
  return descriptor;
}

std::error_code write_all(int descriptor, Bytes bytes) {
  map_pages(bytes);
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), std::min(bytes.size(), kMostAtOnce));
    if (written < 0 && errno != EINTR) return error_unless(false);
    if (written > 0) bytes = bytes.subspan(written);
  }
  return {};
}

std::error_code close_file(int descriptor) { return error_unless(close(descriptor) == 0); }

std::error_code sync(const Path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const std::error_code error = error_unless(descriptor >= 0 && flush_to_disk(descriptor));
  if (descriptor >= 0) close(descriptor);
  return error;
}

std::error_code rename(const Path& from, const Path& to) {
  return error_unless(std::rename(from.c_str(), to.c_str()) == 0);
}

// If the group cannot be kept, the new group gets none of the old one's rights.
void copy_permissions(const Path& from, const Path& to) {
  struct stat old{};
  if (stat(from.c_str(), &old) != 0 || !S_ISREG(old.st_mode)) return;
  const bool keeps_group = chown(to.c_str(), old.st_uid, old.st_gid) == 0 || chown(to.c_str(), -1, old.st_gid) == 0;
  chmod(to.c_str(), old.st_mode & (keeps_group ? 0777 : 0707));  // fails only where files have no modes
}

Path make_unique_folder(const Path& parent, std::string_view prefix, std::error_code& error) {
  std::string pattern = (parent / prefix).string() + "XXXXXX";
  error = error_unless(mkdtemp(pattern.data()) != nullptr);
  return pattern;
}

void remove_folder(const Path& folder) {
  std::error_code ignored;
  remove_tree(folder, ignored);
}

Guard lock_folder(const Path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  Guard guard(nullptr, [descriptor](void*) { close(descriptor); });
  while (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return guard;
}

Guard hold_signals() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  return {nullptr, [before](void*) { pthread_sigmask(SIG_SETMASK, &before, nullptr); }};
}

}  // namespace opfit::native

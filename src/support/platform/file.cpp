#include "support/platform/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "support/error.h"
#include "support/interrupt.h"
#include "support/platform/scratch.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr size_t kBufferSize = size_t{1} << 18;

[[noreturn]] void fail(std::string_view action, const Path& path) {
  bad_input("cannot {} {}: {}", action, path.string(), std::strerror(errno));
}

// Holds signals back, so that Ctrl-C cannot fall between the renames of a pair of files.
class SignalsHeld {
 public:
  SignalsHeld() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;
  ~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

struct Move {
  Path from;
  Path to;
};

// Makes all of the moves, or none of them.
void move_files(const std::vector<Move>& moves, const Path& name) {
  for (size_t i = 0; i < moves.size(); ++i) {
    if (std::rename(moves[i].from.c_str(), moves[i].to.c_str()) == 0) continue;
    const int cause = errno;
    while (i-- > 0) std::rename(moves[i].to.c_str(), moves[i].from.c_str());
    errno = cause;
    fail("write", name);
  }
}

// An open file or folder, to lock or to sync.
class Handle {
 public:
  explicit Handle(const Path& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  bool sync() const { return fsync(descriptor_) == 0 || errno == EINVAL; }  // EINVAL: syncing is not supported

  // Waits for other writers, and holds until the handle is closed. A file system without locks goes without.
  void lock() const {
    while (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      check_interrupt();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

 private:
  int descriptor_;
};

// A private file stays private. If its group cannot be kept, the new group gets none of the old one's rights.
void copy_permissions(const Path& from, const Path& to) {
  struct stat old{};
  if (stat(from.c_str(), &old) != 0 || !S_ISREG(old.st_mode)) return;
  const bool keeps_group = chown(to.c_str(), old.st_uid, old.st_gid) == 0 || chown(to.c_str(), -1, old.st_gid) == 0;
  chmod(to.c_str(), old.st_mode & (keeps_group ? 0777 : 0707));  // fails only where files have no modes
}

// Faults in the pages of a mapped file all at once. Inside write(), each page fault would end the copy early.
void map_pages([[maybe_unused]] Bytes bytes) {
#ifdef MADV_POPULATE_READ
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<std::byte*>(bytes.data() - into_page), into_page + bytes.size(), MADV_POPULATE_READ);
#endif
}

}  // namespace

std::string extension_of(const Path& path) { return lowercase(path.extension().string()); }

bool lies_within(const Path& path, const Path& folder) {
  std::error_code absent;
  const Path real_folder = std::filesystem::canonical(folder, absent);
  const Path relative = std::filesystem::canonical(path, absent).lexically_relative(real_folder);
  return !real_folder.empty() && !relative.empty() && *relative.begin() != "..";
}

bool belongs_with(const Path& file, const Path& model) {
  return lies_within(file, std::filesystem::absolute(model).parent_path()) ||
         std::filesystem::canonical(file).parent_path() == std::filesystem::canonical(model).parent_path();
}

MappedFile::MappedFile(Path path) : path_(std::move(path)) {
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0) fail("read", path_);
  if (!S_ISREG(status.st_mode)) {
    bad_input("cannot read {}: it is {}", path_.string(), S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  }
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;

  const int descriptor = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail("read", path_);
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (data == MAP_FAILED) fail("read", path_);
  mapping_ = std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); });
  bytes_ = {static_cast<const std::byte*>(data), size};
}

Bytes MappedFile::range(uint64_t offset, uint64_t size) const {
  if (offset > bytes_.size() || size > bytes_.size() - offset) {
    bad_input("{} is cut short: it has {} bytes, but {} are needed at offset {}", path_.string(), bytes_.size(), size,
              offset);
  }
  return bytes_.subspan(offset, size);
}

Sink::Sink(int descriptor, Path name) : descriptor_(descriptor), name_(std::move(name)) {}

Sink::~Sink() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void Sink::write(Bytes bytes) {
  position_ += bytes.size();
  if (buffer_.size() + bytes.size() > kBufferSize) flush();
  if (bytes.size() > kBufferSize) return write_through(bytes);
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
}

void Sink::align(uint64_t multiple) { write(std::string((multiple - position_ % multiple) % multiple, '\0')); }

void Sink::close() {
  if (descriptor_ < 0) return;
  flush();
  const int status = ::close(descriptor_);
  descriptor_ = -1;
  if (status != 0) fail("write", name_);
}

void Sink::flush() {
  write_through(buffer_);
  buffer_.clear();
}

void Sink::write_through(Bytes bytes) {
  if (bytes.size() > kBufferSize) map_pages(bytes);
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail("write", name_);
    if (written > 0) bytes = bytes.subspan(written);
  }
}

StagedFiles::StagedFiles(Path destination) : destination_(std::move(destination)) {
  std::string pattern = (destination_.parent_path() / ".opfit-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) fail("write", destination_);
  folder_ = pattern;
}

StagedFiles::~StagedFiles() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Sink& StagedFiles::create(const Path& file_name) {
  const Path target = destination_.parent_path() / file_name;
  std::error_code ignored;
  if (std::filesystem::is_directory(target, ignored)) bad_input("cannot write {}: it is a folder", target.string());
  if (file_name.has_parent_path()) {
    // A folder that is there already is replaced only if it has the same first file, and so is a model of this kind.
    const Path top = destination_.parent_path() / *file_name.begin();
    const bool is_first = !std::filesystem::exists(folder_ / *file_name.begin(), ignored);
    if (is_first && std::filesystem::is_directory(top, ignored) && !std::filesystem::exists(target, ignored)) {
      bad_input("cannot write {}: it is a folder that holds no such model", top.string());
    }
    std::filesystem::create_directories(folder_ / file_name.parent_path(), ignored);  // open() reports a failure
  }
  const int descriptor = open((folder_ / file_name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) fail("write", target);
  return *files_.emplace_back(file_name, std::make_unique<Sink>(descriptor, target)).second;
}

void StagedFiles::link(const Path& file_name, const Path& companion) {
  create(file_name);
  close();
  std::error_code error;
  std::filesystem::remove(folder_ / file_name, error);
  std::filesystem::create_hard_link(folder_ / companion, folder_ / file_name, error);
  if (error) std::filesystem::copy_file(folder_ / companion, folder_ / file_name, error);
  if (error) bad_input("cannot write {}: {}", (destination_.parent_path() / file_name).string(), error.message());
}

Path StagedFiles::close() {
  for (const auto& [name, sink] : files_) sink->close();
  return folder_ / destination_.filename();
}

std::vector<Path> StagedFiles::commit() {
  close();
  check_interrupt();
  const bool is_kept = !destination_.parent_path().filename().string().starts_with(ScratchFolder::kPrefix);
  std::vector<Path> paths;  // of files, and of whole folders
  for (const auto& [name, sink] : files_) {
    const Path file = destination_.parent_path() / name;
    const Handle staged(folder_ / name);
    copy_permissions(std::filesystem::exists(file) ? file : destination_, folder_ / name);
    if (is_kept && !staged.sync()) fail("write", file);

    const Path top = destination_.parent_path() / *name.begin();
    if (std::ranges::count(paths, top) > 0) continue;
    paths.insert(*name.begin() == destination_.filename() ? paths.begin() : paths.end(), top);
  }
  const auto is_folder = [&](const Path& path) { return std::filesystem::is_directory(folder_ / path.filename()); };
  const bool takes_several_renames = paths.size() > 1 || std::ranges::any_of(paths, is_folder);
  const Handle parent(std::filesystem::absolute(destination_).parent_path());
  if (takes_several_renames) parent.lock();  // or another writer's renames could fall between these

  // Two files cannot be replaced at once. The main file is the first to go and the last to come, so that not even a
  // SIGKILL leaves it beside another model's weights.
  std::vector<Move> moves;
  for (const Path& path : paths) {
    if (takes_several_renames &&
        (is_folder(path) ? std::filesystem::exists(path) : std::filesystem::is_regular_file(path))) {
      moves.push_back({path, folder_ / fmt::format("old{}", moves.size())});
    }
  }
  for (auto path = paths.rbegin(); path != paths.rend(); ++path) moves.push_back({folder_ / path->filename(), *path});
  const SignalsHeld held;
  move_files(moves, destination_);
  if (is_kept) parent.sync();  // the files are in place by now, whether or not this works
  return paths;
}

}  // namespace opfit

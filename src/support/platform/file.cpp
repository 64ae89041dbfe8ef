#include "support/platform/file.h"

#include <algorithm>
#include <utility>

#include "support/error.h"
#include "support/interrupt.h"
#include "support/platform/native_files.h"
#include "support/platform/paths.h"
#include "support/platform/scratch.h"

namespace opfit {
namespace {

constexpr size_t kBufferSize = size_t{1} << 18;

void check(const std::error_code& error, std::string_view action, const Path& path) {
  if (error) bad_input("cannot {} {}: {}", action, path.string(), error.message());
}

void check_name(const Path& destination) {
  if (is_valid_file_name(destination.filename())) return;
  bad_input("cannot write {}: no file can have that name on this system", destination.string());
}

struct Move {
  Path from;
  Path to;
};

// Makes all of the moves, or none of them. Not even Ctrl-C can fall between two.
void move_files(const std::vector<Move>& moves, const Path& name) {
  const native::Guard held = native::hold_signals();
  for (size_t i = 0; i < moves.size(); ++i) {
    const std::error_code error = native::rename(moves[i].from, moves[i].to);
    for (size_t done = i; error && done-- > 0;) native::rename(moves[done].to, moves[done].from);
    check(error, "write", name);
  }
}

}  // namespace

MappedFile::MappedFile(Path path) : path_(std::move(path)) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path_, error);
  if (exists(status) && !is_regular_file(status)) {
    bad_input("cannot read {}: it is {}", path_.string(), is_directory(status) ? "a folder" : "not a regular file");
  }
  error.clear();
  native::Mapping mapping = native::map_file(path_, error);
  check(error, "read", path_);
  bytes_ = {static_cast<const std::byte*>(mapping.start.get()), mapping.size};
  mapping_ = std::move(mapping.start);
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
  if (descriptor_ >= 0) native::close_file(descriptor_);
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
  check(native::close_file(std::exchange(descriptor_, -1)), "write", name_);
}

void Sink::flush() {
  write_through(buffer_);
  buffer_.clear();
}

void Sink::write_through(Bytes bytes) { check(native::write_all(descriptor_, bytes), "write", name_); }

StagedFiles::StagedFiles(Path destination) : destination_(std::move(destination)) {
  check_name(destination_);
  std::error_code error;
  folder_ = native::make_unique_folder(destination_.parent_path(), ".opfit-", error);
  check(error, "write", destination_);
}

StagedFiles::~StagedFiles() {
  files_.clear();  // Windows removes no file that is open
  native::remove_folder(folder_);
}

Sink& StagedFiles::create(const Path& file_name) {
  const Path target = destination_.parent_path() / file_name;
  check_name(target);
  std::error_code ignored;
  if (std::filesystem::is_directory(target, ignored)) bad_input("cannot write {}: it is a folder", target.string());
  if (file_name.has_parent_path()) {
    // A folder that is there already is replaced only if it has the same first file, and so is a model of this kind.
    const Path top = destination_.parent_path() / *file_name.begin();
    const bool is_first = !std::filesystem::exists(folder_ / *file_name.begin(), ignored);
    if (is_first && std::filesystem::is_directory(top, ignored) && !std::filesystem::exists(target, ignored)) {
      bad_input("cannot write {}: it is a folder that holds no such model", top.string());
    }
    std::filesystem::create_directories(folder_ / file_name.parent_path(), ignored);  // a failure shows below
  }
  std::error_code error;
  const int descriptor = native::create_file(folder_ / file_name, error);
  check(error, "write", target);
  return *files_.emplace_back(file_name, std::make_unique<Sink>(descriptor, target)).second;
}

void StagedFiles::link(const Path& file_name, const Path& companion) {
  create(file_name);
  close();
  std::error_code error;
  std::filesystem::remove(folder_ / file_name, error);
  std::filesystem::create_hard_link(folder_ / companion, folder_ / file_name, error);
  if (error) std::filesystem::copy_file(folder_ / companion, folder_ / file_name, error);
  check(error, "write", destination_.parent_path() / file_name);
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
    if (is_kept) check(native::sync(folder_ / name), "write", file);
    native::copy_permissions(std::filesystem::exists(file) ? file : destination_, folder_ / name);

    const Path top = destination_.parent_path() / *name.begin();
    if (std::ranges::count(paths, top) > 0) continue;
    paths.insert(*name.begin() == destination_.filename() ? paths.begin() : paths.end(), top);
  }
  const auto is_folder = [&](const Path& path) { return std::filesystem::is_directory(folder_ / path.filename()); };
  const bool takes_several_renames = paths.size() > 1 || std::ranges::any_of(paths, is_folder);
  const Path parent = absolute_path(destination_).parent_path();
  // Without the lock, another writer's renames could fall between these.
  const native::Guard lock = takes_several_renames ? native::lock_folder(parent) : nullptr;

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
  move_files(moves, destination_);
  if (is_kept) native::sync(parent);  // the files are in place by now, whether or not this works
  return paths;
}

}  // namespace opfit

#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "support/bytes.h"
#include "support/text.h"

namespace opfit {

using Path = std::filesystem::path;

std::string extension_of(const Path& path);  // with its dot, in lower case

bool lies_within(const Path& path, const Path& folder);  // with links followed; false if either does not exist

// Whether a model may read `file` as external data: it must lie within the model's folder. Download caches make both
// files symbolic links into one other folder, so a file beside the target of the model's link is allowed too.
bool belongs_with(const Path& file, const Path& model);

// A file mapped into memory, read-only. Copies share the mapping.
class MappedFile {
 public:
  explicit MappedFile(Path path);  // BadInput, naming the file and the cause

  const Path& path() const { return path_; }
  Bytes bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }
  Bytes range(uint64_t offset, uint64_t size) const;  // BadInput past the end
  // Keeps bytes() valid for as long as it is held.
  const std::shared_ptr<const void>& mapping() const { return mapping_; }

 private:
  Path path_;
  Bytes bytes_;
  std::shared_ptr<const void> mapping_;
};

// A buffered output file. A failure, such as a full disk, is BadInput.
class Sink {
 public:
  Sink(int descriptor, Path name);
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  ~Sink();

  void write(Bytes bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void align(uint64_t multiple);  // pads with zeros
  uint64_t position() const { return position_; }
  void close();

 private:
  void flush();
  void write_through(Bytes bytes);

  int descriptor_;
  Path name_;
  std::vector<std::byte> buffer_;
  uint64_t position_ = 0;
};

// Files that appear whole or not at all. They are written, under their own names, into a hidden folder beside their
// destination, where they can be verified. Without commit() nothing is left behind and no existing file is touched.
class StagedFiles {
 public:
  explicit StagedFiles(Path destination);  // of the main file
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  const Path& destination() const { return destination_; }
  Sink& create() { return create(destination_.filename()); }
  // A companion, such as the .bin of an .xml. A model that is a folder is written as "model.pkg/manifest" and so on,
  // its main file first. That folder then appears, or replaces an earlier one, as a whole.
  Sink& create(const Path& file_name);
  // A second name for a companion that is written in full: a hard link, or a copy where the file system has none.
  void link(const Path& file_name, const Path& companion);
  Path close();                // ends the writing; returns where the main file is staged
  std::vector<Path> commit();  // returns the files' final paths

 private:
  Path destination_;
  Path folder_;
  std::vector<std::pair<Path, std::unique_ptr<Sink>>> files_;
};

}  // namespace opfit

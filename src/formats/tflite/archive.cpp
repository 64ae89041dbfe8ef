#include "formats/tflite/archive.h"

#include <zip.h>

#include <algorithm>
#include <cstring>
#include <ctime>
#include <limits>

#include "support/error.h"

namespace opfit::tflite {
namespace {

// Signatures, sizes and field positions of the zip format's end record and directory entries.
constexpr uint32_t kEndMark = 0x06054b50;
constexpr int64_t kEndSize = 22;
constexpr int64_t kDirectorySizeField = 12;
constexpr int64_t kDirectoryOffsetField = 16;
constexpr int64_t kCommentSizeField = 20;
constexpr uint32_t kEntryMark = 0x02014b50;
constexpr int64_t kEntrySize = 46;
constexpr int64_t kEntryLengthFields = 28;
constexpr int64_t kEntryOffsetField = 42;

template <class T>
int64_t number_at(Bytes bytes, int64_t at) {
  require(at >= 0 && at + int64_t{sizeof(T)} <= std::ssize(bytes), "the zip archive at its end is damaged");
  T value = 0;
  std::memcpy(&value, &bytes[at], sizeof(T));
  return value;
}

struct Directory {
  int64_t start = 0;
  Ints offset_fields;  // where offsets are stored; the first is that of the directory itself
};

std::optional<Directory> find_directory(Bytes bytes) {
  const int64_t last = std::ssize(bytes) - kEndSize;
  for (int64_t end = last; end >= std::max<int64_t>(0, last - std::numeric_limits<uint16_t>::max()); --end) {
    if (number_at<uint32_t>(bytes, end) != kEndMark) continue;
    if (number_at<uint16_t>(bytes, end + kCommentSizeField) != last - end) continue;
    Directory directory{end - number_at<uint32_t>(bytes, end + kDirectorySizeField), {end + kDirectoryOffsetField}};
    for (int64_t entry = directory.start; entry < end;) {
      require(number_at<uint32_t>(bytes, entry) == kEntryMark, "the zip archive at its end is damaged");
      directory.offset_fields.push_back(entry + kEntryOffsetField);
      const int64_t lengths = entry + kEntryLengthFields;
      entry += kEntrySize;
      for (const int64_t field : {0, 2, 4}) entry += number_at<uint16_t>(bytes, lengths + field);
    }
    return directory;
  }
  return std::nullopt;
}

Tensor shifted(Bytes archive, int64_t distance) {
  const std::optional<Directory> directory = find_directory(archive);
  if (!directory) decline("the zip archive at its end is damaged");
  Tensor result = Tensor::copy_of(DType::uint8, {std::ssize(archive)}, archive);
  for (const int64_t field : directory->offset_fields) {
    const int64_t offset = number_at<uint32_t>(archive, field) + distance;
    require(offset >= 0 && offset < std::numeric_limits<uint32_t>::max(), "a zip archive cannot lie beyond 4 GB");
    const auto narrow = static_cast<uint32_t>(offset);
    std::memcpy(&result.writable_bytes()[field], &narrow, sizeof(narrow));
  }
  return result;
}

// A zip archive in memory.
class Zip {
 public:
  Zip(Bytes bytes, int flags)
      : source_(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free),
        zip_(zip_open_from_source(source_.get(), flags, nullptr), zip_discard) {
    require(zip_ != nullptr, "the zip archive at its end cannot be opened");
    zip_source_keep(source_.get());  // the archive frees it too
  }

  zip_t* get() const { return zip_.get(); }
  void check(bool succeeded) const { require(succeeded, "the zip archive at its end: {}", zip_strerror(get())); }

  Tensor close() {
    check(zip_close(get()) == 0);
    static_cast<void>(zip_.release());  // closing freed it
    zip_stat_t stated{};
    require(zip_source_stat(source_.get(), &stated) == 0 && zip_source_open(source_.get()) == 0, "no zip was made");
    Tensor bytes = Tensor::uninitialized(DType::uint8, {static_cast<int64_t>(stated.size)});
    zip_source_read(source_.get(), bytes.writable_bytes().data(), stated.size);
    zip_source_close(source_.get());
    return bytes;
  }

 private:
  std::unique_ptr<zip_source_t, decltype(&zip_source_free)> source_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_;
};

}  // namespace

Tensor find_archive(Bytes file) {
  const std::optional<Directory> directory = find_directory(file);
  if (!directory) return {};
  const int64_t stated_start = number_at<uint32_t>(file, directory->offset_fields[0]);
  int64_t first = stated_start;
  for (const int64_t field : directory->offset_fields) first = std::min(first, number_at<uint32_t>(file, field));
  const int64_t start = directory->start - (stated_start - first);
  require(start >= 0, "the zip archive at its end is damaged");
  return shifted(file.subspan(start), -first);
}

Tensor archive_at(const Tensor& archive, uint64_t position) {
  return shifted(archive.bytes(), static_cast<int64_t>(position));
}

ArchivedFiles unpack_archive(const Tensor& archive) {
  constexpr uint64_t kMostExpansion = uint64_t{1} << 26;
  const Zip zip(archive.bytes(), ZIP_RDONLY);
  uint64_t bytes_left = archive.byte_count() + kMostExpansion;
  ArchivedFiles files;
  for (zip_int64_t i = 0; i < zip_get_num_entries(zip.get(), 0); ++i) {
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen_index(zip.get(), i, 0), zip_fclose);
    zip_stat_t stated{};
    zip.check(member && zip_stat_index(zip.get(), i, 0, &stated) == 0);
    require(stated.size <= bytes_left, "the zip archive at its end expands by more than {} MB", kMostExpansion >> 20);
    bytes_left -= stated.size;
    std::string contents(stated.size, '\0');
    const zip_int64_t size = zip_fread(member.get(), contents.data(), contents.size());
    require(size == std::ssize(contents), "{} in the zip archive at its end is cut short", stated.name);
    files.push_back({stated.name, std::move(contents)});
  }
  return files;
}

Tensor pack_archive(const ArchivedFiles& files) {
  std::tm date{.tm_hour = 12, .tm_mday = 1, .tm_year = 80, .tm_isdst = -1};  // fixed, so that results are repeatable
  Zip zip({}, ZIP_TRUNCATE);
  for (const auto& [name, contents] : files) {
    zip_source_t* source = zip_source_buffer(zip.get(), contents.data(), contents.size(), 0);
    const zip_int64_t index = zip_file_add(zip.get(), name.c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) zip_source_free(source);
    zip.check(index >= 0);
    zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_mtime(zip.get(), index, std::mktime(&date), 0);
  }
  return zip.close();
}

}  // namespace opfit::tflite

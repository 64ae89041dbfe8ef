#include "formats/tflite/archive.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "graph/error.h"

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
  Tensor result = Tensor::copy_of(Kind::uint8, {std::ssize(archive)}, archive);
  for (const int64_t field : directory->offset_fields) {
    const int64_t offset = number_at<uint32_t>(archive, field) + distance;
    require(offset >= 0 && offset < std::numeric_limits<uint32_t>::max(), "a zip archive cannot lie beyond 4 GB");
    const auto narrow = static_cast<uint32_t>(offset);
    std::memcpy(&result.writable_bytes()[field], &narrow, sizeof(narrow));
  }
  return result;
}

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

}  // namespace opfit::tflite

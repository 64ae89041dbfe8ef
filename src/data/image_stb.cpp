#include <stb_image.h>

#include <algorithm>
#include <climits>

#include "data/exif.h"
#include "data/image_decoders.h"
#include "support/error.h"

namespace opfit {
namespace {

// Feeds a file to stb, and detects reads past its end. stb itself would go on with zeros, or with stale memory.
struct Stream {
  std::string_view rest;
  const char* read_ahead = nullptr;  // stb's read-ahead buffer, read first; a short read into it is no error
  bool is_cut_short = false;

  static int read(void* self, char* into, int wanted) {
    Stream& stream = *static_cast<Stream*>(self);
    if (!stream.read_ahead) stream.read_ahead = into;
    const auto count = static_cast<int>(stream.rest.copy(into, wanted));
    stream.rest.remove_prefix(count);
    if (count < wanted && (count == 0 || into != stream.read_ahead)) stream.is_cut_short = true;
    return count;
  }
  static void skip(void* self, int count) {
    std::string_view& rest = static_cast<Stream*>(self)->rest;
    rest.remove_prefix(std::min<size_t>(count, rest.size()));
  }
  static int is_at_end(void* self) { return static_cast<Stream*>(self)->rest.empty() ? 1 : 0; }
};

template <class T>
Image decode(const MappedFile& file, int channels, T* load(const stbi_io_callbacks*, void*, int*, int*, int*, int)) {
  constexpr stbi_io_callbacks kCallbacks{Stream::read, Stream::skip, Stream::is_at_end};
  Stream stream{file.text()};
  int width = 0;
  int height = 0;
  int stored = 0;
  const std::unique_ptr<T, decltype(&stbi_image_free)> rgba(load(&kCallbacks, &stream, &width, &height, &stored, 4),
                                                            stbi_image_free);
  if (!rgba || width == 0 || height == 0) {
    bad_input("{} is damaged, or not a JPEG, PNG, WebP, TIFF, BMP, GIF, TGA or PNM picture", file.path().string());
  }
  if (stream.is_cut_short) picture_is_cut_short(file);
  return image_from(rgba.get(), height, width, 4, channels);
}

// After PNG's signature, each chunk is a big-endian length, a name, its contents and a checksum.
Bytes png_chunk(const MappedFile& file, std::string_view name) {
  const std::string_view text = file.text();
  for (uint64_t at = 8, length = 0; at + 12 <= text.size(); at += length + 12) {
    length = 0;
    for (const char byte : text.substr(at, 4)) length = length << 8U | static_cast<uint8_t>(byte);
    if (text.substr(at + 4, 4) == name) return file.range(at + 8, length);
  }
  return {};
}

}  // namespace

Image decode_with_stb(const MappedFile& file, int channels) {
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.bytes().data());
  const int size = static_cast<int>(std::min<size_t>(file.bytes().size(), INT_MAX));
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(bytes, size, &width, &height, nullptr)) {
    check_picture_size(file, std::abs(int64_t{height}), width);
  }
  Image image = stbi_is_16_bit_from_memory(bytes, size) ? decode(file, channels, stbi_load_16_from_callbacks)
                                                        : decode(file, channels, stbi_load_from_callbacks);
  const Bytes exif = file.text().starts_with("\x89PNG") ? png_chunk(file, "eXIf") : file.bytes();
  return exif.empty() ? image : upright(std::move(image), exif_orientation(exif));
}

}  // namespace opfit

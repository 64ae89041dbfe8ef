#include "data/exif.h"

#include <libexif/exif-data.h>

namespace opfit {

int exif_orientation(Bytes bytes) {
  constexpr size_t kMostBytes = 1 << 20;  // the tags come first
  std::string block(reinterpret_cast<const char*>(bytes.data()), std::min(bytes.size(), kMostBytes));
  // A PNG or WebP chunk may start directly with the byte order mark, but libexif needs JPEG's "Exif" header first.
  if (block.starts_with("II") || block.starts_with("MM")) block.insert(0, "Exif\0\0", 6);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> tags(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()), exif_data_unref);
  const ExifEntry* entry = tags ? exif_content_get_entry(tags->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (!entry || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(tags.get()));
}

}  // namespace opfit

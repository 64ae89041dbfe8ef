#include "data/image.h"

#include "data/image_decoders.h"
#include "support/error.h"

namespace opfit {

void check_picture_size(const MappedFile& file, int64_t height, int64_t width) {
  if (height <= 0 || width <= 0) bad_input("{} is damaged: its size is {}x{}", file.path().string(), width, height);
  if (height > kMostPixels / width) bad_input("{} is too large a picture: {}x{}", file.path().string(), width, height);
}

void picture_is_cut_short(const MappedFile& file) { bad_input("{} is cut short or damaged", file.path().string()); }

// Detects the format from the first bytes, since pictures from the web often have the wrong extension.
Image read_image(const Path& path, int channels) {
  const MappedFile file(path);
  const std::string_view start = file.text();
  if (start.starts_with("\xFF\xD8")) {
    if (std::optional<Image> image = decode_jpeg(file, channels)) return *std::move(image);
  }
  if (start.starts_with("RIFF")) return decode_webp(file, channels);
  if (start.starts_with("II") || start.starts_with("MM")) return decode_tiff(file, channels);
  if (start.starts_with("P5") || start.starts_with("P6")) return decode_pnm(file, channels);
  return decode_with_stb(file, channels);
}

}  // namespace opfit

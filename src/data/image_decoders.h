#pragma once

#include "data/image.h"

// One function for each library that decodes pictures. Each gives the picture upright, with `channels` channels.
namespace opfit {

std::optional<Image> decode_jpeg(const MappedFile& file, int channels);  // nothing for CMYK, which stb reads
Image decode_webp(const MappedFile& file, int channels);
Image decode_tiff(const MappedFile& file, int channels);
Image decode_pnm(const MappedFile& file, int channels);
Image decode_with_stb(const MappedFile& file, int channels);

void check_picture_size(const MappedFile& file, int64_t height, int64_t width);  // call before allocating
[[noreturn]] void picture_is_cut_short(const MappedFile& file);

// From rows of grey, grey and alpha, RGB or RGBA pixels. T is uint8_t or uint16_t.
template <class T>
Image image_from(const T* pixels, int64_t height, int64_t width, int stored_channels, int channels);

// `orientation` is that of EXIF and TIFF: 1 is upright, and 2 to 8 are the other mirrorings and quarter turns.
Image upright(Image image, int orientation);

}  // namespace opfit

#include <algorithm>
#include <limits>

#include "data/image_decoders.h"

namespace opfit {

template <class T>
Image image_from(const T* pixels, int64_t height, int64_t width, int stored_channels, int channels) {
  Image image{height, width, channels, 8 * sizeof(T), std::vector<uint16_t>(height * width * channels)};
  if (stored_channels == channels) {
    std::copy_n(pixels, image.pixels.size(), image.pixels.begin());
    return image;
  }
  const int step = stored_channels >= 3 ? 1 : 0;  // from one colour to the next
  const bool has_alpha = stored_channels % 2 == 0;
  for (size_t at = 0; at < image.pixels.size(); at += channels, pixels += stored_channels) {
    const uint32_t red = *pixels;
    const uint32_t green = *(pixels + step);
    const uint32_t blue = *(pixels + step + step);
    if (channels == 1) {
      image.pixels[at] = (19595 * red + 38470 * green + 7471 * blue + 32768) >> 16U;  // BT.601, as Pillow rounds it
      continue;
    }
    image.pixels[at] = red;
    image.pixels[at + 1] = green;
    image.pixels[at + 2] = blue;
    if (channels == 4) image.pixels[at + 3] = has_alpha ? pixels[stored_channels - 1] : std::numeric_limits<T>::max();
  }
  return image;
}

template Image image_from(const uint8_t*, int64_t, int64_t, int, int);
template Image image_from(const uint16_t*, int64_t, int64_t, int, int);

Image upright(Image image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const bool swaps_axes = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image result{swaps_axes ? image.width : image.height, swaps_axes ? image.height : image.width, image.channels,
               image.bits, std::vector<uint16_t>(image.pixels.size())};
  const uint16_t* stored = image.pixels.data();
  for (int64_t row = 0; row < image.height; ++row) {
    const int64_t y = from_bottom ? image.height - 1 - row : row;
    for (int64_t column = 0; column < image.width; ++column) {
      const int64_t x = from_right ? image.width - 1 - column : column;
      const int64_t at = (swaps_axes ? x * result.width + y : y * result.width + x) * image.channels;
      for (int64_t c = 0; c < image.channels; ++c) result.pixels[at + c] = *stored++;
    }
  }
  return result;
}

void narrow_to_8_bits(Image& image) {
  if (image.bits == 8) return;
  for (uint16_t& value : image.pixels) value >>= 8U;
  image.bits = 8;
}

bool is_one_colour(const Image& image) {
  return std::equal(image.pixels.begin() + image.channels, image.pixels.end(), image.pixels.begin());
}

}  // namespace opfit

#pragma once

#include "graph/tensor.h"
#include "support/platform/file.h"

namespace opfit {

// Rows of pixels of 8- or 16-bit channels: grey, RGB or RGBA.
struct Image {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  int bits = 8;
  std::vector<uint16_t> pixels;
};

constexpr int64_t kMostPixels = int64_t{1} << 27;

// JPEG, PNG, WebP, TIFF, BMP, GIF, TGA or PNM, rotated upright, with 1, 3 or 4 channels. BadInput if it is truncated.
Image read_image(const Path& path, int channels);

void narrow_to_8_bits(Image& image);  // keeps the high byte, as OpenCV and Pillow do
bool is_one_colour(const Image& image);

// The first four are OpenCV's. Pillow's also antialias when they shrink a picture.
enum class Filter : uint8_t { linear, nearest, cubic, area, pillow_linear, pillow_cubic };

Image resized(const Image& image, int64_t height, int64_t width, Filter filter);
// A window of the given size whose corner is at (top, left). Where it reaches outside the image, it holds `fill`.
Image window_of(const Image& image, int64_t top, int64_t left, int64_t height, int64_t width, uint8_t fill);

// float32 [height, width, channels]. Channel c is (pixel[order[c]] - mean[c]) / scale[c].
Tensor to_tensor(const Image& image, const Ints& order, const std::vector<float>& mean,
                 const std::vector<float>& scale);

}  // namespace opfit

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "data/image_decoders.h"
#include "support/error.h"
#include "support/platform/paths.h"

namespace opfit {
namespace {

int keep_first_message(TIFF*, void* kept, const char*, const char* format, va_list arguments) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  if (auto* message = static_cast<std::string*>(kept); message && message->empty()) *message = text.data();
  return 1;  // handled, so libtiff prints nothing
}

// The first page of a TIFF file.
class TiffPage {
 public:
  explicit TiffPage(const MappedFile& file) : file_(file) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_first_message, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_first_message, nullptr);
    tiff_.reset(TIFFOpenExt(name_for_c_library(file.path()).c_str(), "r", options.get()));
    if (!tiff_) fail();
    height_ = field<uint32_t>(TIFFTAG_IMAGELENGTH);
    width_ = field<uint32_t>(TIFFTAG_IMAGEWIDTH);
    check_picture_size(file, height_, width_);
  }

  template <class T = uint16_t>
  T field(uint32_t tag) const {
    T value = 0;
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  // libtiff turns any colour model into RGBA, but only with 8 bits.
  Image read_8_bits(int channels) {
    if (field(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_RGB && field(TIFFTAG_SAMPLESPERPIXEL) == 4) {
      const uint16_t alpha = EXTRASAMPLE_ASSOCALPHA;  // or libtiff would multiply the colours by it
      TIFFSetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, 1, &alpha);
    }
    std::vector<uint32_t> rgba(size_t{height_} * width_);
    const int as_stored = field(TIFFTAG_ORIENTATION);
    if (!TIFFReadRGBAImageOriented(tiff_.get(), width_, height_, rgba.data(), as_stored, 1) || !error_.empty()) fail();
    return image_from(reinterpret_cast<const uint8_t*>(rgba.data()), height_, width_, 4, channels);
  }

  // The pixels lie in blocks, which are strips or tiles. A block holds all channels or, in a planar file, one.
  Image read_16_bits(int channels) {
    TIFF* tiff = tiff_.get();
    const bool is_tiled = TIFFIsTiled(tiff) != 0;
    const int64_t block_height = field<uint32_t>(is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
    const int64_t block_width = is_tiled ? field<uint32_t>(TIFFTAG_TILEWIDTH) : width_;
    check_picture_size(file_, is_tiled ? block_height : std::min<int64_t>(block_height, height_), block_width);
    const int stored = field(TIFFTAG_SAMPLESPERPIXEL);
    const int together = field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? 1 : stored;

    std::vector<uint16_t> pixels(size_t{height_} * width_ * stored);
    std::vector<uint16_t> block(std::min<int64_t>(block_height, height_) * block_width * together);
    for (int plane = 0; plane < stored; plane += together) {
      for (int64_t top = 0; top < height_; top += block_height) {
        for (int64_t left = 0; left < width_; left += block_width) {
          const int64_t rows = std::min(block_height, height_ - top);
          const tmsize_t size = rows * block_width * together * 2;
          const tmsize_t got =
              is_tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), block.data(), size)
                       : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), block.data(), size);
          if (got != size) fail();
          for (int64_t y = 0; y < rows; ++y) {
            for (int64_t x = 0; x < std::min(block_width, width_ - left); ++x) {
              std::copy_n(&block[(y * block_width + x) * together], together,
                          &pixels[((top + y) * width_ + left + x) * stored + plane]);
            }
          }
        }
      }
    }
    return image_from(pixels.data(), height_, width_, stored, channels);
  }

 private:
  [[noreturn]] void fail() const { bad_input("cannot read {} as TIFF: {}", file_.path().string(), error_); }

  const MappedFile& file_;
  std::string error_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
  uint32_t height_ = 0;
  uint32_t width_ = 0;
};

}  // namespace

Image decode_tiff(const MappedFile& file, int channels) {
  TiffPage page(file);
  const int bits = page.field(TIFFTAG_BITSPERSAMPLE);
  const int stored = page.field(TIFFTAG_SAMPLESPERPIXEL);
  const int colours = page.field(TIFFTAG_PHOTOMETRIC);
  const bool is_grey = colours == PHOTOMETRIC_MINISBLACK && (stored == 1 || stored == 2);
  const bool is_rgb = colours == PHOTOMETRIC_RGB && (stored == 3 || stored == 4);
  const bool is_readable = bits == 16 ? is_grey || is_rgb : bits <= 8 && (colours != PHOTOMETRIC_MINISBLACK || is_grey);
  if (!is_readable || page.field(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT) {
    bad_input("{} is not a grey or colour picture of unsigned 8 or 16 bits; save its values as .npy",
              file.path().string());
  }
  return upright(bits == 16 ? page.read_16_bits(channels) : page.read_8_bits(channels),
                 page.field(TIFFTAG_ORIENTATION));
}

}  // namespace opfit

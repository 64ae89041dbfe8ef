#include "data/image.h"

#include <climits>
#include <csetjmp>
#include <cstdio>
// jpeglib.h needs <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>
#include <stb_image.h>

#include "graph/error.h"

namespace opfit {
namespace {

struct JpegFault {
  jpeg_error_mgr manager;
  std::jmp_buf resume;
  char message[JMSG_LENGTH_MAX];
};

[[noreturn]] void stop_decoding(j_common_ptr decoder) {
  auto* fault = reinterpret_cast<JpegFault*>(decoder->err);
  fault->manager.format_message(decoder, fault->message);
  std::longjmp(fault->resume, 1);
}

// The library would go on, and paint the rest of a truncated picture grey.
void stop_if_cut_short(j_common_ptr decoder, int level) {
  if (level < 0 && decoder->err->msg_code == JWRN_JPEG_EOF) stop_decoding(decoder);
}

// No object here has a destructor, since a fault jumps back to the start.
bool decode_jpeg(Bytes bytes, jpeg_decompress_struct& decoder, JpegFault& fault, Image& image) {
  decoder.err = jpeg_std_error(&fault.manager);
  fault.manager.error_exit = stop_decoding;
  fault.manager.emit_message = stop_if_cut_short;
  if (setjmp(fault.resume) != 0) return false;

  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_read_header(&decoder, TRUE);
  if (decoder.num_components == 4 || int64_t{decoder.image_height} * decoder.image_width > kMostPixels) return false;
  decoder.out_color_space = image.channels == 1 ? JCS_GRAYSCALE : image.channels == 3 ? JCS_RGB : JCS_EXT_RGBA;
  jpeg_start_decompress(&decoder);
  image.height = decoder.output_height;
  image.width = decoder.output_width;
  image.pixels.resize(image.height * image.width * image.channels);
  while (decoder.output_scanline < decoder.output_height) {
    JSAMPROW row = &image.pixels[decoder.output_scanline * image.width * image.channels];
    jpeg_read_scanlines(&decoder, &row, 1);
  }
  return true;
}

Image decode_with_stb(const MappedFile& file, int channels) {
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.bytes().data());
  const int size = static_cast<int>(std::min<size_t>(file.bytes().size(), INT_MAX));
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(bytes, size, &width, &height, nullptr) && int64_t{width} * std::abs(height) > kMostPixels) {
    bad_input("{} is too large a picture: {}x{}", file.path().string(), width, height);
  }
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load_from_memory(bytes, size, &width, &height, nullptr, channels), stbi_image_free);
  if (!pixels || width == 0 || height == 0) {
    bad_input("{} is damaged, or not a JPEG, PNG, BMP, GIF, TGA or PNM picture", file.path().string());
  }
  return {height, width, channels, {pixels.get(), pixels.get() + int64_t{height} * width * channels}};
}

}  // namespace

Image read_image(const Path& path, int channels) {
  const MappedFile file(path);
  if (file.text().starts_with("\xFF\xD8")) {
    jpeg_decompress_struct decoder{};
    JpegFault fault{};
    Image image{.channels = channels};
    const bool decoded = decode_jpeg(file.bytes(), decoder, fault, image);
    jpeg_destroy_decompress(&decoder);
    if (decoded) return image;
    if (fault.message[0] != '\0') bad_input("cannot read {}: {}", path.string(), fault.message);
  }
  return decode_with_stb(file, channels);  // CMYK JPEGs too
}

}  // namespace opfit

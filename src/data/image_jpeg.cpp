#include <csetjmp>
#include <cstdio>
// jpeglib.h needs <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

#include "data/exif.h"
#include "data/image_decoders.h"
#include "support/error.h"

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

// No object here may have a destructor, since an error longjmps back to the start.
bool decompress(Bytes bytes, jpeg_decompress_struct& decoder, JpegFault& fault, int channels,
                std::vector<uint8_t>& pixels) {
  decoder.err = jpeg_std_error(&fault.manager);
  fault.manager.error_exit = stop_decoding;
  fault.manager.emit_message = stop_if_cut_short;
  if (setjmp(fault.resume) != 0) return false;

  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_read_header(&decoder, TRUE);
  if (decoder.num_components == 4 || int64_t{decoder.image_height} * decoder.image_width > kMostPixels) return false;
  decoder.out_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_EXT_RGBA;
  jpeg_start_decompress(&decoder);
  const size_t row_size = size_t{decoder.output_width} * channels;
  pixels.resize(decoder.output_height * row_size);
  while (decoder.output_scanline < decoder.output_height) {
    JSAMPROW row = &pixels[decoder.output_scanline * row_size];
    jpeg_read_scanlines(&decoder, &row, 1);
  }
  return true;
}

}  // namespace

std::optional<Image> decode_jpeg(const MappedFile& file, int channels) {
  jpeg_decompress_struct decoder{};
  JpegFault fault{};
  std::vector<uint8_t> pixels;
  const bool is_decoded = decompress(file.bytes(), decoder, fault, channels, pixels);
  const int64_t height = decoder.output_height;
  const int64_t width = decoder.output_width;
  jpeg_destroy_decompress(&decoder);
  if (fault.message[0] != '\0') bad_input("cannot read {}: {}", file.path().string(), fault.message);
  if (!is_decoded) return std::nullopt;
  return upright(image_from(pixels.data(), height, width, channels, channels), exif_orientation(file.bytes()));
}

}  // namespace opfit

#include <webp/decode.h>
#include <webp/demux.h>

#include "data/exif.h"
#include "data/image_decoders.h"
#include "support/error.h"

namespace opfit {

// The animation decoder also reads still pictures, and gives the first frame as RGBA.
Image decode_webp(const MappedFile& file, int channels) {
  const WebPData data{reinterpret_cast<const uint8_t*>(file.bytes().data()), file.bytes().size()};
  int width = 0;
  int height = 0;
  if (!WebPGetInfo(data.bytes, data.size, &width, &height)) picture_is_cut_short(file);
  check_picture_size(file, height, width);

  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(WebPAnimDecoderNew(&data, nullptr),
                                                                                   WebPAnimDecoderDelete);
  WebPAnimInfo canvas{};
  uint8_t* rgba = nullptr;
  int time = 0;
  if (!WebPAnimDecoderGetInfo(decoder.get(), &canvas) || !WebPAnimDecoderGetNext(decoder.get(), &rgba, &time)) {
    picture_is_cut_short(file);
  }
  Image image = image_from(rgba, canvas.canvas_height, canvas.canvas_width, 4, channels);

  WebPChunkIterator exif{};
  if (!WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF", 1, &exif)) return image;
  const int orientation = exif_orientation(std::as_bytes(std::span(exif.chunk.bytes, exif.chunk.size)));
  WebPDemuxReleaseChunkIterator(&exif);
  return upright(std::move(image), orientation);
}

}  // namespace opfit

#include "data/image_decoders.h"
#include "data/sound.h"
#include "support/error.h"

// Stands in for the readers of TIFF and of sound, whose libraries would add much to the download.
namespace opfit {
namespace {

[[noreturn]] void refuse_file(const Path& path, std::string_view kind, std::string_view other_kinds) {
  bad_input("{} is {}, which the web page does not read; save it as {}, or use the opfit program", path.string(), kind,
            other_kinds);
}

}  // namespace

Image decode_tiff(const MappedFile& file, int /*channels*/) { refuse_file(file.path(), "a TIFF picture", "PNG"); }

int sound_rate(const Path& path) { refuse_file(path, "a sound", ".npy"); }

Sound read_sound(const Path& path, int /*rate*/) { refuse_file(path, "a sound", ".npy"); }

}  // namespace opfit

#pragma once

#include "graph/file.h"

namespace opfit {

struct Sound {
  std::vector<float> samples;  // from -1 to 1, with the channels averaged
  int rate = 0;
  int channels = 0;
};

Sound read_sound(const Path& path);  // WAV or FLAC

}  // namespace opfit

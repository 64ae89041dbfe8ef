#pragma once

#include "support/platform/file.h"

namespace opfit {

struct Sound {
  std::vector<float> samples;  // from -1 to 1, with the channels averaged
  int channels = 0;
};

int sound_rate(const Path& path);              // in Hz, as recorded
Sound read_sound(const Path& path, int rate);  // resampled, if it was recorded at another rate

}  // namespace opfit

#pragma once

#include "graph/tensor.h"

namespace opfit {

// Whisper's log-mel spectrogram. Lengths are in samples.
struct LogMel {
  bool is_on = false;
  int64_t bands = 0;  // 0: as many as the input has
  int64_t window = 400;
  int64_t hop = 160;
  int64_t frames = 0;  // for an input of dynamic length; 0: as many as the sound gives
};

// [bands, frames], of a sound that is first cut, or padded with silence, to that many frames. Both must be set.
Tensor log_mel_spectrogram(std::vector<float> samples, int rate, const LogMel& how);

}  // namespace opfit

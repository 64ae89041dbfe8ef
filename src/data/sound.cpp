#include "data/sound.h"

#include <sndfile.h>

#include <numeric>

#include "graph/error.h"

namespace opfit {

Sound read_sound(const Path& path) {
  constexpr sf_count_t kFramesAtOnce = 4096;
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, decltype(&sf_close)> file(sf_open(path.c_str(), SFM_READ, &info), sf_close);
  if (!file) bad_input("cannot read {} as sound: {}", path.string(), sf_strerror(nullptr));

  Sound sound{.rate = info.samplerate, .channels = info.channels};
  std::vector<float> frames(kFramesAtOnce * info.channels);
  for (sf_count_t count = 0; (count = sf_readf_float(file.get(), frames.data(), kFramesAtOnce)) > 0;) {
    for (sf_count_t i = 0; i < count; ++i) {
      const float* frame = &frames[i * info.channels];
      sound.samples.push_back(std::accumulate(frame, frame + info.channels, 0.F) / static_cast<float>(info.channels));
    }
  }
  if (sound.samples.empty()) bad_input("{} holds no sound", path.string());
  return sound;
}

}  // namespace opfit

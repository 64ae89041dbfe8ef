#include "data/sound.h"

#include <sndfile.h>
#include <soxr.h>

#include <cmath>
#include <numeric>

#include "support/error.h"

namespace opfit {
namespace {

std::unique_ptr<SNDFILE, decltype(&sf_close)> open_sound(const Path& path, SF_INFO& info) {
  SNDFILE* file = sf_open(path.c_str(), SFM_READ, &info);
  if (!file) bad_input("cannot read {} as sound: {}", path.string(), sf_strerror(nullptr));
  return {file, sf_close};
}

// At soxr's default quality, which is librosa's default too.
std::vector<float> resampled(const std::vector<float>& samples, int from, int to, const Path& path) {
  constexpr double kMostSamples = 1 << 28;
  const double count = std::ceil(static_cast<double>(samples.size()) * to / from);
  if (count > kMostSamples) bad_input("{} is too long to resample from {} to {} Hz", path.string(), from, to);
  std::vector<float> result(static_cast<size_t>(count));
  if (const soxr_error_t error = soxr_oneshot(from, to, 1, samples.data(), samples.size(), nullptr, result.data(),
                                              result.size(), nullptr, nullptr, nullptr, nullptr)) {
    bad_input("cannot resample {} from {} to {} Hz: {}", path.string(), from, to, error);
  }
  return result;
}

}  // namespace

int sound_rate(const Path& path) {
  SF_INFO info{};
  open_sound(path, info);
  return info.samplerate;
}

Sound read_sound(const Path& path, int rate) {
  constexpr sf_count_t kFramesAtOnce = 4096;
  SF_INFO info{};
  const auto file = open_sound(path, info);
  Sound sound{.channels = info.channels};
  std::vector<float> frames(kFramesAtOnce * info.channels);
  for (sf_count_t count = 0; (count = sf_readf_float(file.get(), frames.data(), kFramesAtOnce)) > 0;) {
    if (sf_error(file.get())) bad_input("{} is cut short or damaged: {}", path.string(), sf_strerror(file.get()));
    for (sf_count_t i = 0; i < count; ++i) {
      const float* frame = &frames[i * info.channels];
      sound.samples.push_back(std::accumulate(frame, frame + info.channels, 0.F) / static_cast<float>(info.channels));
    }
  }
  if (sound.samples.empty()) bad_input("{} holds no sound", path.string());
  if (rate != info.samplerate) sound.samples = resampled(sound.samples, info.samplerate, rate, path);
  return sound;
}

}  // namespace opfit

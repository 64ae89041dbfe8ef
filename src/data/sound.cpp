#include "data/sound.h"

#include <sndfile.h>
#include <soxr.h>

#include <cmath>
#include <numeric>

#include "support/error.h"
#include "support/platform/paths.h"

namespace opfit {
namespace {

std::unique_ptr<SNDFILE, decltype(&sf_close)> open_sound(const Path& path, SF_INFO& info) {
  SNDFILE* file = sf_open(name_for_c_library(path).c_str(), SFM_READ, &info);
  if (!file) bad_input("cannot read {} as sound: {}", path.string(), sf_strerror(nullptr));
  return {file, sf_close};
}

// libsndfile reads a WAV or AIFF file as far as it goes, whatever length its header states.
bool lacks_stated_bytes(SNDFILE* file, const Path& path) {
  constexpr uint64_t kShortestHeader = 44;
  constexpr uint32_t kOpenEnded = 0x7F000000;  // a program that writes to a pipe states this length or more
  for (SF_CHUNK_INFO chunk : {SF_CHUNK_INFO{.id = "data", .id_size = 4}, SF_CHUNK_INFO{.id = "SSND", .id_size = 4}}) {
    const SF_CHUNK_ITERATOR* found = sf_get_chunk_iterator(file, &chunk);
    if (!found || sf_get_chunk_size(found, &chunk) != SF_ERR_NO_ERROR) continue;
    return chunk.datalen < kOpenEnded && kShortestHeader + chunk.datalen > std::filesystem::file_size(path);
  }
  return false;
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
  const int container = info.format & SF_FORMAT_TYPEMASK;
  const bool lacks_stated_frames =
      container == SF_FORMAT_FLAC && info.frames != SF_COUNT_MAX && std::ssize(sound.samples) < info.frames;
  if (lacks_stated_frames || lacks_stated_bytes(file.get(), path)) bad_input("{} is cut short", path.string());
  if (sound.samples.empty()) bad_input("{} holds no sound", path.string());
  if (rate != info.samplerate) sound.samples = resampled(sound.samples, info.samplerate, rate, path);
  return sound;
}

}  // namespace opfit

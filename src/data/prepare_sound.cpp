#include <algorithm>
#include <cmath>

#include "data/mean_and_scale.h"
#include "data/prepare.h"
#include "data/sound.h"
#include "support/error.h"

namespace opfit {
namespace {

void standardize(std::vector<float>& samples) {
  const auto count = static_cast<double>(samples.size());
  double mean = 0;
  double variance = 0;
  for (const float sample : samples) mean += sample / count;
  for (const float sample : samples) variance += (sample - mean) * (sample - mean) / count;
  for (float& sample : samples) sample = static_cast<float>((sample - mean) / std::sqrt(variance + 1e-7));
}

// The input is [..., bands, frames], or with `nhwc` or where only that fits, [..., frames, bands].
Prepared as_spectrogram(std::vector<float> samples, int rate, const InputSpec& input, const Preparation& how,
                        const Path& path) {
  constexpr int64_t kMostBands = 512;
  LogMel mel = how.log_mel;
  Shape shape = input.type.shape;
  while (shape.size() > 2 && may_equal(shape[0], 1)) shape.erase(shape.begin());
  const auto may_be_bands = [&](Dim size) {
    return mel.bands > 0 ? may_equal(size, mel.bands)
                         : size.is_known() && size.value() > 1 && size.value() <= kMostBands;
  };
  const bool bands_last = shape.size() == 2 &&
                          how.channels_last.value_or(!may_be_bands(shape[0]) ||
                                                     (mel.bands > 0 && shape[0] != mel.bands && shape[1] == mel.bands));
  if (bands_last) std::swap(shape[0], shape[1]);
  if (shape.size() != 2 || !may_be_bands(shape[0]) || shape[1] == 0) {
    bad_input("the input \"{}\" is {}, which is not one spectrogram{}", input.name, input.type,
              mel.bands > 0 ? fmt::format(" of {} bands", mel.bands) : "; --prepare log-mel=BANDS tells its size");
  }
  if (mel.bands == 0) mel.bands = shape[0].value();
  if (shape[1].is_known()) mel.frames = shape[1].value();
  if (mel.frames == 0) mel.frames = (std::ssize(samples) + mel.hop - 1) / mel.hop;
  const bool is_cut = std::ssize(samples) > mel.frames * mel.hop;
  Tensor tensor = log_mel_spectrogram(std::move(samples), rate, mel);
  if (bands_last) tensor = tensor.transposed({1, 0});
  return {.tensor = as_input(tensor, input, path.string()),
          .description = fmt::format("{} to {:g} s, log-mel in {} bands", is_cut ? "cut" : "padded",
                                     static_cast<double>(mel.frames * mel.hop) / rate, mel.bands),
          .is_cut = is_cut};
}

}  // namespace

Prepared prepare_sound(const Path& path, const InputSpec& input, const Preparation& how) {
  const int rate = how.rate > 0 ? how.rate : sound_rate(path);
  Sound sound = read_sound(path, rate);
  std::vector<std::string> steps = {fmt::format("at {} Hz", rate)};
  if (sound.channels > 1) steps.push_back(fmt::format("{} channels averaged", sound.channels));

  const bool is_pcm = input.type.dtype == DType::int16 && !input.type.is_quantized();
  if (is_pcm && (how.standardize || how.has_scaling())) {
    bad_input("the input \"{}\" takes 16-bit sound as recorded, so mean, scale and standardize cannot apply",
              input.name);
  }
  if (how.standardize) standardize(sound.samples);
  const float mean = per_channel(how.mean, 0, 1, "mean")[0];
  const float scale = per_channel(how.scale, 1, 1, "scale")[0];
  for (float& sample : sound.samples) {
    sample = is_pcm ? std::clamp(std::round(sample * 32768), -32768.F, 32767.F) : (sample - mean) / scale;
  }
  steps.emplace_back(is_pcm ? "16-bit values" : how.standardize ? "zero mean and unit variance" : "-1 to 1");
  describe_scaling(how, steps);

  if (how.log_mel.is_on) {
    Prepared prepared = as_spectrogram(std::move(sound.samples), rate, input, how, path);
    prepared.description = join(steps, ", ") + ", " + prepared.description;
    return prepared;
  }
  const Ints smallest = smallest_shape(input.type);
  if (std::count_if(smallest.begin(), smallest.end(), [](int64_t size) { return size != 1; }) > 1) {
    bad_input(
        "the input \"{}\" is {}, which is not a waveform; --prepare log-mel makes Whisper's features, and any others "
        "can be given as .npy",
        input.name, input.type);
  }
  const int64_t length = element_count(smallest);
  const bool is_cut = length > 1 && std::ssize(sound.samples) > length;
  if (length > 1) {
    sound.samples.resize(length);
    steps.push_back(fmt::format("cut or padded to {} samples", length));
  }
  return {.tensor = as_input(Tensor::of_floats(sound.samples), input, path.string()),
          .description = join(steps, ", "),
          .is_cut = is_cut};
}

}  // namespace opfit

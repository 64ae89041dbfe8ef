#include "data/log_mel.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace opfit {
namespace {

// Slaney's scale: linear up to 1 kHz, which is 15 mels, and logarithmic above.
constexpr double kBend = 1000;
constexpr double kMelsAtBend = 15;
constexpr double kLogStep = 0.06875177742094912;  // log(6.4) / 27

double to_mel(double hertz) {
  return hertz < kBend ? hertz * kMelsAtBend / kBend : kMelsAtBend + std::log(hertz / kBend) / kLogStep;
}

double to_hertz(double mel) {
  return mel < kMelsAtBend ? mel * kBend / kMelsAtBend : kBend * std::exp((mel - kMelsAtBend) * kLogStep);
}

// [bands, bins]: triangles of equal area, from 0 Hz to half the rate.
std::vector<double> mel_filters(int rate, const LogMel& how, int64_t bins) {
  const auto edge = [&](int64_t index) {
    return to_hertz(to_mel(rate / 2.0) * static_cast<double>(index) / static_cast<double>(how.bands + 1));
  };
  std::vector<double> weights;
  for (int64_t band = 0; band < how.bands; ++band) {
    const double low = edge(band);
    const double peak = edge(band + 1);
    const double high = edge(band + 2);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const double hertz = static_cast<double>(bin * rate) / static_cast<double>(how.window);
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      weights.push_back(std::max(height, 0.0) * 2 / (high - low));
    }
  }
  return weights;
}

// The power spectra of Hann-windowed frames. Windows are short, so a plain Fourier transform will do.
class Spectrum {
 public:
  explicit Spectrum(int64_t window) : window_(window) {
    for (int64_t i = 0; i < window; ++i) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(window);
      cosines_.push_back(std::cos(angle));
      sines_.push_back(std::sin(angle));
    }
  }

  int64_t bins() const { return window_ / 2 + 1; }

  // Of the frame around `centre`. The sound is mirrored at its ends.
  std::vector<double> power(const std::vector<float>& samples, int64_t centre) const {
    const int64_t last = std::ssize(samples) - 1;
    std::vector<double> frame;
    for (int64_t i = 0; i < window_; ++i) {
      const int64_t place = last - std::abs(last - std::abs(centre - window_ / 2 + i));
      frame.push_back(samples[std::max<int64_t>(place, 0)] * (1 - cosines_[i]) / 2);
    }
    std::vector<double> powers(bins());
    if (std::ranges::count(frame, 0.0) == window_) return powers;
    for (int64_t bin = 0; bin < bins(); ++bin) {
      double real = 0;
      double imaginary = 0;
      for (int64_t i = 0, turn = 0; i < window_; ++i, turn += turn + bin < window_ ? bin : bin - window_) {
        real += frame[i] * cosines_[turn];
        imaginary += frame[i] * sines_[turn];
      }
      powers[bin] = real * real + imaginary * imaginary;
    }
    return powers;
  }

 private:
  int64_t window_;
  std::vector<double> cosines_;
  std::vector<double> sines_;
};

}  // namespace

Tensor log_mel_spectrogram(std::vector<float> samples, int rate, const LogMel& how) {
  constexpr double kSilence = 1e-10;
  constexpr float kDecades = 8;  // that are kept below the loudest value
  samples.resize(how.frames * how.hop);
  const Spectrum spectrum(how.window);
  const std::vector<double> filters = mel_filters(rate, how, spectrum.bins());
  std::vector<float> logs(how.bands * how.frames);
  for (int64_t frame = 0; frame < how.frames; ++frame) {
    const std::vector<double> power = spectrum.power(samples, frame * how.hop);
    for (int64_t band = 0; band < how.bands; ++band) {
      const double energy =
          std::inner_product(power.begin(), power.end(), filters.begin() + band * spectrum.bins(), 0.0);
      logs[band * how.frames + frame] = static_cast<float>(std::log10(std::max(energy, kSilence)));
    }
  }
  const float floor = std::ranges::max(logs) - kDecades;
  for (float& value : logs) value = (std::max(value, floor) + 4) / 4;
  return Tensor::of({how.bands, how.frames}, logs);
}

}  // namespace opfit

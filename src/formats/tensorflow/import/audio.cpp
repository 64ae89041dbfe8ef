#include <bit>
#include <cmath>
#include <numbers>

#include "formats/common/fourier.h"
#include "formats/common/operands.h"
#include "formats/common/tables.h"
#include "formats/tensorflow/import/families.h"
#include "ops/rules.h"

// The feature ops of keyword-spotting models.
namespace opfit::tensorflow::importing {
namespace {

// [samples, channels] -> [channels, frames, frequencies]. A frame gets a periodic Hann window, and is then padded with
// zeros to a power of two.
Outcome import_audio_spectrogram(Builder& b, const Node& n) {
  const int64_t size = positive_attribute(n, "window_size");
  const int64_t length = transform_length(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size))));
  Floats window(length, 0);
  for (int64_t i = 0; i < size; ++i) {
    window[i] = static_cast<float>(
        0.5 - 0.5 * std::cos(2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(size)));
  }
  const Value signals = b.unsqueeze(b.pad(b.transpose(n.input(0), {1, 0}), {0, 0}, {0, length - size}), {2});
  const Value z = short_time_transform(b, signals, b.constant(Tensor::of_floats(window)), length,
                                       positive_attribute(n, "stride"), true);
  const Value power = b.reduce(ReduceFn::sum, b.times(z, z), {3}, false);
  return n.attributes.flag("magnitude_squared") ? power : b.unary(UnaryFn::sqrt, power);
}

double mel_of(double hertz) { return 1127 * std::log1p(hertz / 700); }

// Triangular filters, evenly spaced in mels, as [bins, bands].
Tensor mel_filters(const Node& n, int64_t bins, int64_t bands, double sample_rate) {
  const double lowest_hertz = n.attributes.number("lower_frequency_limit", 20);
  const double highest_hertz = n.attributes.number("upper_frequency_limit", 4000);
  const double hertz_per_bin = sample_rate / 2 / static_cast<double>(bins - 1);
  require(bins > 1 && sample_rate > 0 && lowest_hertz >= 0 && lowest_hertz < highest_hertz &&
              highest_hertz / hertz_per_bin < static_cast<double>(bins),
          "{} to {} Hz is no range within a spectrum of {} bins at {} samples a second", lowest_hertz, highest_hertz,
          bins, sample_rate);
  const double spacing = (mel_of(highest_hertz) - mel_of(lowest_hertz)) / static_cast<double>(bands + 1);
  const auto first = static_cast<int64_t>(1.5 + lowest_hertz / hertz_per_bin);
  const auto last = static_cast<int64_t>(highest_hertz / hertz_per_bin);
  Floats weights(table_length(Dim(bins) * bands), 0);
  for (int64_t bin = first; bin <= last; ++bin) {
    const double place = (mel_of(static_cast<double>(bin) * hertz_per_bin) - mel_of(lowest_hertz)) / spacing;
    for (int64_t band = 0; band < bands; ++band) {
      weights[bin * bands + band] =
          static_cast<float>(std::fmax(1 - std::abs(place - static_cast<double>(band + 1)), 0));
    }
  }
  return Tensor::of({bins, bands}, weights);
}

// The DCT-II, as [bands, coefficients].
Tensor cosine_transform(int64_t bands, int64_t coefficients) {
  const auto length = static_cast<double>(bands);
  Floats weights(table_length(bands * coefficients));
  for (int64_t band = 0; band < bands; ++band) {
    for (int64_t i = 0; i < coefficients; ++i) {
      const double angle = std::numbers::pi * static_cast<double>(i) * (static_cast<double>(band) + 0.5) / length;
      weights[band * coefficients + i] = static_cast<float>(std::sqrt(2 / length) * std::cos(angle));
    }
  }
  return Tensor::of({bands, coefficients}, weights);
}

// (squared magnitudes [channels, frames, bins], sample rate)
Outcome import_mfcc(Builder& b, const Node& n) {
  constexpr double kSmallestEnergy = 1e-12;
  const Value power = n.input(0);
  rules::require_rank(power.type(), 3, "the spectrogram");
  const std::optional<double> sample_rate = known_scalar(n.input(1));
  if (!sample_rate) return refuse("its sample rate is not a constant; set it with --freeze");
  const int64_t bands = positive_attribute(n, "filterbank_channel_count", 40);
  const Value filters = b.constant(mel_filters(n, power.dim(2).value(), bands, *sample_rate));
  const Value energies = b.maximum(b.matmul(b.unary(UnaryFn::sqrt, power), filters), kSmallestEnergy);
  return b.matmul(b.unary(UnaryFn::log, energies),
                  b.constant(cosine_transform(bands, positive_attribute(n, "dct_coefficient_count", 13))));
}

}  // namespace

CheckedConverters audio_converters() {
  return {
      {"AudioSpectrogram", import_audio_spectrogram, "window_size stride magnitude_squared"},
      {"Mfcc", import_mfcc,
       "lower_frequency_limit upper_frequency_limit filterbank_channel_count dct_coefficient_count"},
  };
}

}  // namespace opfit::tensorflow::importing

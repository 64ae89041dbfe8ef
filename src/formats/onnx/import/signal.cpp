#include <algorithm>
#include <cmath>
#include <numbers>

#include "formats/common/fourier.h"
#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

Outcome import_dft(Builder& b, const Node& n) {
  const int rank = n.input(0).rank();
  const int64_t given_axis =
      n.optional_input(2) ? fixed_int(n.input(2), "the axis") : n.attributes.integer("axis", n.version < 20 ? 1 : -2);
  const std::optional<Dim> length = n.optional_input(1) ? std::optional(single_size(b, n.input(1))) : std::nullopt;
  return fourier_transform(
      b, n.input(0),
      {resolve_axis(given_axis, rank), length, n.attributes.flag("inverse"), n.attributes.flag("onesided")});
}

Outcome import_stft(Builder& b, const Node& n) {
  const Value x = n.input(0).rank() == 2 ? b.unsqueeze(n.input(0), {2}) : n.input(0);
  require_rank(x, 3);
  const Dim length = given_input(n, 3) ? single_size(b, n.input(3)) : n.input(2).dim(0);
  return short_time_transform(b, x, given_input(n, 2), length, fixed_int(n.input(1), "frame_step"),
                              n.attributes.flag("onesided", true));
}

DType output_dtype(const Node& n) { return element_dtype(n.attributes.integer("output_datatype", 1)); }

Value cosine_window(Builder& b, const Node& n, const std::vector<double>& coefficients) {
  const Dim size = single_size(b, n.input(0));
  const DType precise = size.is_known() ? DType::float64 : DType::float32;
  const Value period = b.cast(b.dim(n.attributes.flag("periodic", true) ? size : size - 1), precise);
  const Value angle = b.divide(b.times(positions(b, size, 0, 1, precise), kTurn), period);
  Value sum = b.scalar(coefficients[0], precise);
  for (size_t k = 1; k < coefficients.size(); ++k) {
    sum = b.plus(sum, b.times(b.unary(UnaryFn::cos, scaled(b, angle, static_cast<double>(k))), coefficients[k]));
  }
  return b.cast(sum, output_dtype(n));
}

Outcome import_hann(Builder& b, const Node& n) { return cosine_window(b, n, {0.5, -0.5}); }

Outcome import_blackman(Builder& b, const Node& n) { return cosine_window(b, n, {0.42, -0.5, 0.08}); }

Outcome import_hamming(Builder& b, const Node& n) {
  if (n.version < 29) return cosine_window(b, n, {25.0 / 46, -21.0 / 46});
  return cosine_window(b, n, {n.attributes.number("alpha", 0.54), -n.attributes.number("beta", 0.46)});
}

Outcome import_mel_weights(Builder& b, const Node& n) {
  const int64_t bands = transform_length(fixed_int(n.input(0), "num_mel_bins"));
  const int64_t length = transform_length(fixed_int(n.input(1), "dft_length"));
  const double rate = fixed_number(n.input(2), "sample_rate");
  const auto mel = [&](size_t input) { return 2595 * std::log10(1 + fixed_number(n.input(input), "an edge") / 700); };
  const int64_t bins = length / 2 + 1;

  Ints edges;
  for (int64_t i = 0; i < bands + 2; ++i) {
    const double pitch = mel(3) + (mel(4) - mel(3)) / static_cast<double>(bands + 2) * static_cast<double>(i);
    const double bin = std::floor(static_cast<double>(length + 1) * 700 * (std::pow(10, pitch / 2595) - 1) / rate);
    require(bin >= 0 && bin < static_cast<double>(bins), "its edges must lie between 0 and half the sample rate");
    edges.push_back(static_cast<int64_t>(bin));
  }
  std::vector<double> weights(bins * bands);
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t peak = edges[band + 1];
    weights[peak * bands + band] = 1;
    for (int64_t bin = edges[band]; bin < edges[band + 2]; ++bin) {
      const int64_t foot = bin < peak ? edges[band] : edges[band + 2];
      weights[bin * bands + band] = static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
    }
  }
  return b.constant(Tensor::of({bins, bands}, weights).cast(output_dtype(n)));
}

}  // namespace

CheckedConverters signal_ops() {
  return {
      {"BlackmanWindow", import_blackman, "output_datatype periodic"},
      {"DFT", import_dft, "axis inverse onesided"},
      {"HammingWindow", import_hamming, "alpha beta output_datatype periodic"},
      {"HannWindow", import_hann, "output_datatype periodic"},
      {"MelWeightMatrix", import_mel_weights, "output_datatype"},
      {"STFT", import_stft, "onesided"},
  };
}

}  // namespace opfit::onnx::importing

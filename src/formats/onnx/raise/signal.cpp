#include <algorithm>
#include <cmath>
#include <numbers>

#include "formats/onnx/raise/mappings.h"
#include "formats/onnx/raise/operands.h"

namespace opfit::onnx::raising {
namespace {

constexpr int64_t kLongestTransform = 8192;  // its basis grows with the square
constexpr double kTurn = 2 * std::numbers::pi;

int64_t transform_length(Dim length) {
  require(length.low() >= 1 && length.high() <= kLongestTransform && length.is_known(),
          "the length is {}; it must be fixed, from 1 to {}", length, kLongestTransform);
  return length.value();
}

struct Transform {
  int64_t length = 1;
  int64_t inputs = 1;       // how many points go in; the rest are zeros
  int64_t input_parts = 1;  // 2 if they are complex
  bool inverse = false;
  bool onesided = false;

  bool gives_real() const { return inverse && onesided; }
  int64_t outputs() const { return onesided && !inverse ? length / 2 + 1 : length; }
  int64_t output_parts() const { return gives_real() ? 1 : 2; }
};

// [outputs * output parts, inputs * input parts]
Value basis(Builder& b, const Transform& t, Kind kind) {
  std::vector<double> cosines;
  std::vector<double> sines;
  for (int64_t i = 0; i < t.length; ++i) {
    const double angle = kTurn * static_cast<double>(i) / static_cast<double>(t.length);
    cosines.push_back(4 * i % t.length == 0 ? std::round(std::cos(angle)) : std::cos(angle));
    sines.push_back((4 * i % t.length == 0 ? std::round(std::sin(angle)) : std::sin(angle)) * (t.inverse ? 1 : -1));
  }
  const int64_t width = t.inputs * t.input_parts;
  Tensor matrix = Tensor::uninitialized(Kind::float64, {t.outputs() * t.output_parts(), width});
  double* cell = matrix.writable<double>().data();
  for (int64_t row = 0; row < t.outputs() * t.output_parts(); ++row) {
    const bool is_imaginary = row % t.output_parts() == 1;
    for (int64_t k = 0; k < t.inputs; ++k) {
      // Half a spectrum stands for its mirror image too.
      const double copies = t.gives_real() && k != 0 && 2 * k != t.length ? 2 : 1;
      const double gain = t.inverse ? copies / static_cast<double>(t.length) : 1;
      const int64_t phase = row / t.output_parts() * k % t.length;
      *cell++ = gain * (is_imaginary ? sines[phase] : cosines[phase]);
      if (t.input_parts == 2) *cell++ = gain * (is_imaginary ? cosines[phase] : -sines[phase]);
    }
  }
  return b.constant(matrix.cast(kind));
}

int64_t complex_parts(Value x) {
  require(x.dim(-1) == 1 || x.dim(-1) == 2, "the last axis has size {}; it must be 1 or 2", x.dim(-1));
  return x.dim(-1).value();
}

Outcome raise_dft(Builder& b, const Node& n) {
  const int rank = n.input(0).rank();
  const int64_t given_axis =
      n.optional_input(2) ? fixed_int(n.input(2), "the axis") : n.attributes.integer("axis", n.version < 20 ? 1 : -2);
  const int axis = resolve_axis(given_axis, rank);
  require(axis < rank - 1, "the last axis holds the real and imaginary parts, and cannot be transformed");
  const Perm perm = Perm::moving(rank, axis, rank - 2);
  const Value x = b.transpose(n.input(0), perm);

  Transform t{.input_parts = complex_parts(x),
              .inverse = n.attributes.flag("inverse"),
              .onesided = n.attributes.flag("onesided")};
  const Dim whole = t.gives_real() ? (x.dim(-2) - 1) * 2 : x.dim(-2);
  t.length = transform_length(n.optional_input(1) ? single_dim(b, n.input(1), true) : whole);
  t.inputs = std::min(x.dim(-2).value(), t.gives_real() ? t.length / 2 + 1 : t.length);
  const Shape batch = part_of(x.shape(), 0, rank - 2);
  const Value rows = b.reshape(b.slice(x, -2, 0, t.inputs), {product(batch), t.inputs * t.input_parts});
  const Value y = b.add(MatMul{.transpose_b = true}, {rows, basis(b, t, x.kind())});
  return b.transpose(b.reshape(y, joined(batch, {t.outputs(), t.output_parts()})), perm.inverse());
}

// A strided convolution whose kernels are the windowed basis.
Outcome raise_stft(Builder& b, const Node& n) {
  const Value x = n.input(0).rank() == 2 ? b.unsqueeze(n.input(0), {2}) : n.input(0);
  require_rank(x, 3);
  const Value window = given_input(n, 2);
  Transform t{.input_parts = complex_parts(x), .onesided = n.attributes.flag("onesided", true)};
  t.length = t.inputs = transform_length(given_input(n, 3) ? single_dim(b, n.input(3), true) : n.input(2).dim(0));
  Value kernels = b.transpose(b.reshape(basis(b, t, x.kind()), {t.outputs() * 2, t.length, t.input_parts}), {0, 2, 1});
  if (window) kernels = b.times(kernels, window);

  Window frames = Window::unit(1);
  frames.strides = {fixed_int(n.input(1), "frame_step")};
  const Value y = b.add(Conv{.window = frames}, {b.transpose(x, {0, 2, 1}), kernels});
  return b.reshape(b.transpose(y, {0, 2, 1}), {y.dim(0), y.dim(2), t.outputs(), 2});
}

Kind output_kind(const Node& n) { return element_kind(n.attributes.integer("output_datatype", 1)); }

Value cosine_window(Builder& b, const Node& n, const std::vector<double>& coefficients) {
  const Dim size = single_dim(b, n.input(0), true);
  const Kind precise = size.is_known() ? Kind::float64 : Kind::float32;
  const Value period = b.cast(b.dim(n.attributes.flag("periodic", true) ? size : size - 1), precise);
  const Value angle = b.divide(b.times(positions(b, size, 0, 1, precise), kTurn), period);
  Value sum = b.scalar(coefficients[0], precise);
  for (size_t k = 1; k < coefficients.size(); ++k) {
    sum = b.plus(sum, b.times(b.unary(UnaryFn::cos, scaled(b, angle, static_cast<double>(k))), coefficients[k]));
  }
  return b.cast(sum, output_kind(n));
}

Outcome raise_hann(Builder& b, const Node& n) { return cosine_window(b, n, {0.5, -0.5}); }

Outcome raise_blackman(Builder& b, const Node& n) { return cosine_window(b, n, {0.42, -0.5, 0.08}); }

Outcome raise_hamming(Builder& b, const Node& n) {
  if (n.version < 29) return cosine_window(b, n, {25.0 / 46, -21.0 / 46});
  return cosine_window(b, n, {n.attributes.number("alpha", 0.54), -n.attributes.number("beta", 0.46)});
}

Outcome raise_mel_weights(Builder& b, const Node& n) {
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
  return b.constant(Tensor::of({bins, bands}, weights).cast(output_kind(n)));
}

}  // namespace

OpMappings signal_ops() {
  return {
      {"BlackmanWindow", raise_blackman, "output_datatype periodic"},
      {"DFT", raise_dft, "axis inverse onesided"},
      {"HammingWindow", raise_hamming, "alpha beta output_datatype periodic"},
      {"HannWindow", raise_hann, "output_datatype periodic"},
      {"MelWeightMatrix", raise_mel_weights, "output_datatype"},
      {"STFT", raise_stft, "onesided"},
  };
}

}  // namespace opfit::onnx::raising

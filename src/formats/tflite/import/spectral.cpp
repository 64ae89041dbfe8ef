#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "formats/common/fourier.h"
#include "formats/tflite/import/operands.h"

namespace opfit::tflite::importing {
namespace {

constexpr const char* kPairMark = "complex_pair";
constexpr int64_t kLongestTransform = 8192;  // its two matrices then take 270 MB

struct Complex {
  Value real, imaginary;
};

Value paired(Builder& b, const Node& n, const Complex& z) {
  require(!n.output().is_output(), "its complex result leaves the graph, and only real numbers can");
  const Value pair =
      b.add_verbatim(Concat{z.real.rank()}, {b.unsqueeze(z.real, {-1}), b.unsqueeze(z.imaginary, {-1})})[0];
  pair.data().extras.set({kPairMark, 1});
  return pair;
}

Complex parts_of(Builder& b, Value z) {
  require(z.is_float() && is_complex(z), "it takes {}, which is supported only as the result of RFFT2D", z.dtype());
  return {b.squeeze(z.producer()->input(0), {-1}), b.squeeze(z.producer()->input(1), {-1})};
}

// The DFT matrix exp(-2 pi i f s / length), as [frequencies, samples]. With fewer samples than `length`, the signal is
// in effect zero-padded.
Complex transform_matrix(Builder& b, int64_t frequencies, int64_t samples, int64_t length) {
  const auto matrix = [&](double phase) {
    return b.constant(Tensor::deferred({DType::float32, {frequencies, samples}}, [=] {
      Floats wave;
      for (int64_t i = 0; i < length; ++i) {
        wave.push_back(static_cast<float>(
            std::cos(2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length) + phase)));
      }
      Tensor result = Tensor::uninitialized(DType::float32, {frequencies, samples});
      float* to = result.writable<float>().data();
      for (int64_t i = 0; i < frequencies * samples; ++i) to[i] = wave[i / samples * (i % samples) % length];
      return result;
    }));
  };
  return {matrix(0), matrix(std::numbers::pi / 2)};
}

Outcome import_dynamic_rfft_2d(Builder& b, const Node& n) {
  const Shape lengths = b.to_dims(n.input(1), true);
  const int rank = n.input(0).rank();
  require(lengths.size() == 2 && rank >= 2, "it needs two lengths and two axes");
  const Value rows = fourier_transform(b, b.unsqueeze(n.input(0), {-1}), {rank - 1, lengths[1], false, true});
  const Value z = fourier_transform(b, rows, {rank - 2, lengths[0]});
  return paired(b, n, {b.pick(z, -1, 0), b.pick(z, -1, 1)});
}

Outcome import_rfft_2d(Builder& b, const Node& n) {
  if (!n.input(1).is_constant()) return import_dynamic_rfft_2d(b, n);
  const Ints lengths = constant_ints(n, 1);
  if (lengths.size() != 2 || std::min(lengths[0], lengths[1]) < 1 ||
      std::max(lengths[0], lengths[1]) > kLongestTransform) {
    return refuse("its lengths are {}; two of 1 to {} are supported", lengths, kLongestTransform);
  }
  Value x = n.input(0);
  for (const int axis : {-2, -1}) {
    const int64_t length = lengths[axis + 2];
    Shape missing(x.rank(), 0);
    if (!x.dim(axis).is_known()) missing.at(x.rank() + axis) = max(length - x.dim(axis), 0);
    x = b.slice(b.pad(x, Shape(x.rank(), 0), missing), axis, 0,
                x.dim(axis).is_known() ? min(x.dim(axis), length) : length);
  }
  const auto times = [&](Value rows, Value matrix) { return b.add(MatMul{.transpose_b = true}, {rows, matrix}); };
  const Complex across = transform_matrix(b, lengths[1] / 2 + 1, x.dim(-1).value(), lengths[1]);
  const Complex rows{times(x, across.real), times(x, across.imaginary)};
  if (lengths[0] == 1) return paired(b, n, rows);

  const Complex down = transform_matrix(b, lengths[0], x.dim(-2).value(), lengths[0]);
  return paired(b, n,
                {b.minus(b.matmul(down.real, rows.real), b.matmul(down.imaginary, rows.imaginary)),
                 b.plus(b.matmul(down.real, rows.imaginary), b.matmul(down.imaginary, rows.real))});
}

Outcome import_real(Builder& b, const Node& n) { return parts_of(b, n.input(0)).real; }

Outcome import_imag(Builder& b, const Node& n) { return parts_of(b, n.input(0)).imaginary; }

Outcome import_complex_abs(Builder& b, const Node& n) {
  const Complex z = parts_of(b, n.input(0));
  return b.unary(UnaryFn::sqrt, b.plus(b.times(z.real, z.real), b.times(z.imaginary, z.imaginary)));
}

}  // namespace

bool is_complex(Value x) {
  return x.dtype() == DType::complex64 || x.dtype() == DType::complex128 || x.data().extras.has(kPairMark);
}

// An op that only moves elements is imported twice: for the real part and for the imaginary part.
Outcome import_on_complex(Builder& b, const Node& n, const OpConverter& real) {
  static const std::set<std::string_view> moving{"CONCATENATION", "EXPAND_DIMS",   "GATHER",     "PACK",
                                                 "PAD",           "RESHAPE",       "REVERSE_V2", "SLICE",
                                                 "SQUEEZE",       "STRIDED_SLICE", "TRANSPOSE"};
  if (n.type == "REAL" || n.type == "IMAG" || n.type == "COMPLEX_ABS") return real.import_ops(b, n);
  const bool takes_real_part = (n.type == "CAST" || n.type == "SHAPE") && !is_complex(n.output());
  if (!takes_real_part && !moving.contains(n.type)) return refuse("it is not supported on complex numbers");

  const auto on_part = [&](Value Complex::* part) {
    Node half = n;
    for (Value& x : half.inputs) {
      if (x && is_complex(x)) x = parts_of(b, x).*part;
    }
    const Outcome outcome = real.import_ops(b, half);
    require(!outcome.refused, "{}", outcome.reason);
    return outcome.values.at(0);
  };
  if (takes_real_part) return on_part(&Complex::real);
  return paired(b, n, {on_part(&Complex::real), on_part(&Complex::imaginary)});
}

OpConverters spectral_converters() {
  return {{"COMPLEX_ABS", import_complex_abs},
          {"IMAG", import_imag},
          {"REAL", import_real},
          {"RFFT2D", import_rfft_2d, kStays}};
}

}  // namespace opfit::tflite::importing

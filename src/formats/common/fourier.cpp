#include "formats/common/fourier.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/rules.h"

namespace opfit {
namespace {

using rules::joined;

constexpr int64_t kLongestTransform = 8192;  // the DFT matrix grows with the square of the length
constexpr double kTurn = 2 * std::numbers::pi;

struct Transform {
  Dim length = 1;
  Dim inputs = 1;           // how many points go in; the rest are zeros
  int64_t input_parts = 1;  // 2 if they are complex
  bool inverse = false;
  bool onesided = false;

  bool gives_real() const { return inverse && onesided; }
  Dim half() const { return floor_div(length, 2) + 1; }
  Dim outputs() const { return onesided && !inverse ? half() : length; }
  int64_t output_parts() const { return gives_real() ? 1 : 2; }
};

// The DFT matrix as a constant, of shape [outputs * output parts, inputs * input parts].
Value basis(Builder& b, const Transform& t, DType dtype) {
  const int64_t length = transform_length(t.length);
  const int64_t inputs = t.inputs.value();
  const int64_t height = t.outputs().value() * t.output_parts();
  std::vector<double> cosines;
  std::vector<double> sines;
  for (int64_t i = 0; i < length; ++i) {
    const double angle = kTurn * static_cast<double>(i) / static_cast<double>(length);
    cosines.push_back(4 * i % length == 0 ? std::round(std::cos(angle)) : std::cos(angle));
    sines.push_back((4 * i % length == 0 ? std::round(std::sin(angle)) : std::sin(angle)) * (t.inverse ? 1 : -1));
  }
  const int64_t width = inputs * t.input_parts;
  Tensor matrix = Tensor::uninitialized(DType::float64, {height, width});
  double* cell = matrix.writable<double>().data();
  for (int64_t row = 0; row < height; ++row) {
    const bool is_imaginary = row % t.output_parts() == 1;
    for (int64_t k = 0; k < inputs; ++k) {
      // A one-sided spectrum omits the mirrored frequencies, so those that have a mirror image count twice.
      const double copies = t.gives_real() && k != 0 && 2 * k != length ? 2 : 1;
      const double gain = t.inverse ? copies / static_cast<double>(length) : 1;
      const int64_t phase = row / t.output_parts() * k % length;
      *cell++ = gain * (is_imaginary ? sines[phase] : cosines[phase]);
      if (t.input_parts == 2) *cell++ = gain * (is_imaginary ? cosines[phase] : -sines[phase]);
    }
  }
  return b.constant(matrix.cast(dtype));
}

// The same matrix, computed at run time from the sizes.
Value computed_basis(Builder& b, const Transform& t, DType dtype) {
  const DType precise = dtype == DType::float64 ? dtype : DType::float32;
  const auto counting = [&](Dim count) { return b.cast(b.iota(count, DType::int32), precise); };
  const Value length = b.dim(t.length, precise);
  const auto without_whole_turns = [&](Value phase) {
    return b.minus(phase, b.times(b.unary(UnaryFn::floor, b.divide(phase, length)), length));
  };
  // The phase is row * column modulo the length. Splitting the row into two base-256 digits keeps that exact in float32
  // up to a length of 2^15.
  constexpr double kBase = 256;
  const Value rows = b.unsqueeze(counting(t.outputs()), {1});
  const Value columns = counting(t.inputs);
  const Value high = b.unary(UnaryFn::floor, b.times(rows, 1 / kBase));
  const Value phases = b.plus(b.times(high, without_whole_turns(b.times(columns, kBase))),
                              b.times(b.minus(rows, b.times(high, kBase)), columns));
  const Value angles =
      b.times(without_whole_turns(phases), b.divide(b.scalar(t.inverse ? kTurn : -kTurn, precise), length));

  Value cosines = b.unary(UnaryFn::cos, angles);
  Value sines = b.unary(UnaryFn::sin, angles);
  if (t.inverse) {
    Value copies = b.scalar(1, precise);
    if (t.gives_real()) {
      const Value is_mirrored =
          b.binary(BinaryFn::logical_and, b.less(0.0, columns), b.less(b.times(columns, 2), length));
      copies = b.plus(b.cast(is_mirrored, precise), 1);
    }
    const Value gain = b.divide(copies, length);
    cosines = b.times(cosines, gain);
    sines = b.times(sines, gain);
  }
  const Dim width = t.inputs * t.input_parts;
  const auto weights = [&](Value of_real, Value of_imaginary) {
    return t.input_parts == 1 ? of_real : b.reshape(b.stack({of_real, of_imaginary}, 2), {t.outputs(), width});
  };
  Value matrix = weights(cosines, b.unary(UnaryFn::neg, sines));
  if (!t.gives_real()) matrix = b.reshape(b.concat({matrix, weights(sines, cosines)}, 1), {t.outputs() * 2, width});
  return b.cast(matrix, dtype);
}

int64_t complex_parts(Value x) {
  require(x.dim(-1) == 1 || x.dim(-1) == 2, "the last axis has size {}; it must be 1 or 2", x.dim(-1));
  return x.dim(-1).value();
}

}  // namespace

int64_t transform_length(Dim length) {
  require(length.low() >= 1 && length.high() <= kLongestTransform && length.is_known(),
          "the length is {}; it must be fixed, from 1 to {}", length, kLongestTransform);
  return length.value();
}

Value fourier_transform(Builder& b, Value x, const Fourier& how) {
  const int rank = x.rank();
  require(how.axis < rank - 1, "the last axis holds the real and imaginary parts, and cannot be transformed");
  const Perm perm = Perm::moving(rank, how.axis, rank - 2);
  x = b.transpose(x, perm);
  Transform t{.input_parts = complex_parts(x), .inverse = how.inverse, .onesided = how.onesided};
  t.length = how.length.value_or(t.gives_real() ? (x.dim(-2) - 1) * 2 : x.dim(-2));
  t.inputs = min(x.dim(-2), t.gives_real() ? t.half() : t.length);
  const Value matrix = is_known({t.length, t.inputs}) ? basis(b, t, x.dtype()) : computed_basis(b, t, x.dtype());
  const Shape batch = rules::part_of(x.shape(), 0, rank - 2);
  const Value rows = b.reshape(b.slice(x, -2, 0, t.inputs), {product(batch), t.inputs * t.input_parts});
  const Value y = b.add(MatMul{.transpose_b = true}, {rows, matrix});
  return b.transpose(b.reshape(y, joined(batch, {t.outputs(), t.output_parts()})), perm.inverse());
}

// A strided convolution whose kernels are the rows of the DFT matrix, multiplied by the window.
Value short_time_transform(Builder& b, Value x, Value window, Dim length, int64_t step, bool onesided) {
  Transform t{.input_parts = complex_parts(x), .onesided = onesided};
  t.length = t.inputs = transform_length(length);
  Value kernels = b.transpose(b.reshape(basis(b, t, x.dtype()), {t.outputs() * 2, t.length, t.input_parts}), {0, 2, 1});
  if (window) kernels = b.times(kernels, window);
  Window frames = Window::unit(1);
  frames.strides = {step};
  const Value y = b.add(Conv{.window = frames}, {b.transpose(x, {0, 2, 1}), kernels});
  return b.reshape(b.transpose(y, {0, 2, 1}), {y.dim(0), y.dim(2), t.outputs(), 2});
}

}  // namespace opfit

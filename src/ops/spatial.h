#pragma once

#include "graph/op.h"

// Ops on [N, C, spatial...] or, with `channels_last`, [N, spatial..., C]. Weights follow the same order of axes.
// Lists have one entry for each spatial axis.
namespace opfit {

int first_spatial_axis(bool channels_last);
int channel_axis(int rank, bool channels_last);
Shape spatial_part(const Shape& shape, bool channels_last);
Dim channel_count(const Shape& shape, bool channels_last);
Shape spatial_shape(Dim batch, Dim channels, const Shape& sizes, bool channels_last);

// A sliding window. Padding is always explicit: "same" or "ceil" padding of a dynamic size is a symbolic expression. An
// exporter recognises those modes by calling same() or ceiled() and comparing the result.
struct Window {
  Ints strides, dilations;
  Shape before, after;

  static Window unit(int spatial_rank);  // stride 1, no dilation, no padding

  int rank() const { return static_cast<int>(strides.size()); }
  bool is_padded() const;
  Window unpadded() const;
  Dim span_of(const Ints& kernel, size_t axis) const;  // the dilated kernel's size
  // Padded so that the output size is ceil(size / stride). If the total padding is odd, the extra cell goes last (as in
  // TensorFlow), or first.
  Window same(const Shape& sizes, const Ints& kernel, bool odd_cell_first = false) const;
  // With `after` grown for ceil mode. A window that would start beyond the input and its `before` is left out.
  Window ceiled(const Shape& sizes, const Ints& kernel) const;
  Shape output_sizes(const Shape& sizes, const Ints& kernel) const;

  bool operator==(const Window& other) const;
};
std::string to_string(const Window& window);

// (x, weights [O, I / groups, kernel...], optional bias [O]). `dynamic` is as for MatMul.
struct Conv {
  static const OpInfo info;
  Window window;
  int64_t groups = 1;
  bool channels_last = false;
  bool dynamic = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// (x, weights [I, O / groups, kernel...], optional bias [O]).
// The output is (size - 1) * stride + (kernel - 1) * dilation + 1 - before - after. The window's padding thus crops;
// where it is negative (output_padding) it adds cells that hold only the bias.
struct ConvTranspose {
  static const OpInfo info;
  Window window;
  int64_t groups = 1;
  bool channels_last = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

enum class PoolFn : uint8_t { max, average };
std::string to_string(PoolFn fn);

// Padding never counts: it cannot be the maximum, and is not in the divisor. To count it, Pad first.
// A global pool is a Reduce.
struct Pool {
  static const OpInfo info;
  PoolFn fn = PoolFn::max;
  Ints kernel;
  Window window;
  bool channels_last = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

enum class Sampling : uint8_t { nearest, linear, cubic };
// ONNX's coordinate_transformation_mode and nearest_mode, which cover the other formats' too.
enum class Coordinates : uint8_t {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  asymmetric,
  align_corners,
  tf_half_pixel_for_nn,
};
enum class Rounding : uint8_t { floor, ceil, round_prefer_floor, round_prefer_ceil };
// One half, plus some slack: a position halfway between two cells must count as a tie even with a float32 scale.
inline constexpr double kRoundingHalf = 0.5 + 1e-6;
std::string to_string(Sampling sampling);  // these three give ONNX's names
std::string to_string(Coordinates coordinates);
std::string to_string(Rounding rounding);

// Output cell i of one axis is the sum over t of weights[i * width + t] * input[indices[i * width + t]].
struct Taps {
  int64_t width = 1;
  Ints indices;
  std::vector<float> weights;
};

struct Resize {
  static const OpInfo info;
  Shape sizes;
  std::vector<float> scales;  // what coordinates are divided by; empty where that is new size / old size
  Sampling sampling = Sampling::nearest;
  Coordinates coordinates = Coordinates::half_pixel;
  Rounding rounding = Rounding::round_prefer_floor;
  float cubic_a = -0.75F;
  bool exclude_outside = false;
  bool antialias = false;
  bool channels_last = false;

  // The interpolation along one spatial axis. Two resizes with equal taps are equivalent, whatever their attributes.
  Taps taps(int spatial_axis, int64_t old_size, int64_t new_size) const;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

enum class Border : uint8_t { zeros, border, reflection };
std::string to_string(Border border);

// (x [N, C, spatial...], grid [N, new spatial..., spatial rank]), as in ONNX and PyTorch.
struct GridSample {
  static const OpInfo info;
  Sampling sampling = Sampling::linear;
  Border border = Border::zeros;
  bool align_corners = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// x / (bias + alpha / size * sum of squares over `size` neighbouring channels) ^ beta, as in ONNX.
struct Lrn {
  static const OpInfo info;
  int64_t size = 1;
  float alpha = 1e-4F;
  float beta = 0.75F;
  float bias = 1;
  bool channels_last = false;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

}  // namespace opfit

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/loops.h"
#include "ops/window_cells.h"
#include "support/error.h"

namespace opfit {
namespace {

using namespace loops;

// Multiplies the channels of one cell by the weights of one tap, group by group.
template <class T>
class ChannelMixer {
 public:
  // The weights are [taps, inputs of a group, groups * outputs of a group].
  ChannelMixer(const Tensor& weights, int64_t groups)
      : weights_(weights), groups_(groups), inputs_(weights.shape()[1]), outputs_(weights.shape()[2] / groups) {}

  void add(int64_t tap, const T* x, T* __restrict y) const {
    const int64_t width = groups_ * outputs_;
    const T* w = weights_.data() + tap * inputs_ * width;
    if (inputs_ == 1 && outputs_ == 1) {
      for (int64_t c = 0; c < groups_; ++c) y[c] += x[c] * w[c];
      return;
    }
    for (int64_t group = 0; group < groups_; ++group, w += outputs_, y += outputs_) {
      for (int64_t i = 0; i < inputs_; ++i) {
        const T factor = *x++;
        for (int64_t o = 0; o < outputs_; ++o) y[o] += factor * w[i * width + o];
      }
    }
  }

 private:
  Elements<T> weights_;
  int64_t groups_, inputs_, outputs_;
};

// Runs both Conv and ConvTranspose. The latter slides its window over the output, and scatters where Conv gathers.
template <class T>
Tensor convolve(const Tensors& in, const Conv& op, bool transposed, const Type& out) {
  const Tensor input = with_channels_last(in[0], op.channels_last);
  const Tensor weights = with_channels_last(in[1], op.channels_last);
  Tensor result = Tensor::zeros(dtype_of<T>(), shape_with_channels_last(out, op.channels_last));
  const int64_t depth = input.shape().back();
  const int64_t width = result.shape().back();
  T* y = result.writable<T>().data();

  if (input.count() > 0 && result.count() > 0) {
    const WindowCells window(op.window, inner_sizes(weights.shape()),
                             inner_sizes((transposed ? result : input).shape()),
                             inner_sizes((transposed ? input : result).shape()));
    const Tensor grouped =
        weights.reshaped({op.groups, weights.shape()[0] / op.groups, window.taps(), weights.shape().back()});
    const Perm to_taps_first = transposed ? Perm{2, 1, 0, 3} : Perm{2, 3, 0, 1};
    const ChannelMixer<T> mixer(grouped.transposed(to_taps_first).reshaped({window.taps(), depth / op.groups, width}),
                                op.groups);
    const Elements<T> x(input);
    Ints cells(window.taps());
    for (int64_t image = 0; image < input.shape()[0]; ++image) {
      for (int64_t place = 0; place < window.places(); ++place) {
        window.at(place, cells.data());
        const int64_t own = image * window.places() + place;
        for (int64_t tap = 0; tap < window.taps(); ++tap) {
          if (cells[tap] < 0) continue;
          const int64_t other = image * window.cells() + cells[tap];
          mixer.add(tap, x.data() + (transposed ? own : other) * depth, y + (transposed ? other : own) * width);
        }
      }
    }
  }
  if (in.size() > 2) {
    const Elements<T> bias(in[2]);
    for (int64_t start = 0; start < result.count(); start += width) {
      for (int64_t c = 0; c < width; ++c) y[start + c] += bias[c];
    }
  }
  return in_layout(result.cast(out.dtype), op.channels_last);
}

template <class T>
Tensor pool(const Tensor& input, const Pool& op, const Type& out) {
  Tensor result = Tensor::uninitialized(dtype_of<T>(), shape_with_channels_last(out, op.channels_last));
  if (result.count() == 0) return result;
  const WindowCells window(op.window, op.kernel, inner_sizes(input.shape()), inner_sizes(result.shape()));
  const int64_t width = result.shape().back();
  const double start = op.fn == PoolFn::max ? -std::numeric_limits<double>::infinity() : 0;
  const T initial = Elements<T>(Tensor::scalar(DType::float64, start).cast(out.dtype))[0];
  const Elements<T> values(input);
  T* y = result.writable<T>().data();
  Ints cells(window.taps());
  for (int64_t image = 0; image < input.shape()[0]; ++image) {
    for (int64_t place = 0; place < window.places(); ++place, y += width) {
      window.at(place, cells.data());
      std::fill_n(y, width, initial);
      T count = 0;
      for (const int64_t cell : cells) {
        if (cell < 0) continue;
        const T* x = values.data() + (image * window.cells() + cell) * width;
        for (int64_t c = 0; c < width; ++c) y[c] = op.fn == PoolFn::max ? std::max(y[c], x[c]) : y[c] + x[c];
        ++count;
      }
      if (op.fn == PoolFn::max || count == 0) continue;
      for (int64_t c = 0; c < width; ++c) y[c] /= count;
    }
  }
  return result;
}

}  // namespace

WindowCells::WindowCells(const Window& window, const Ints& kernel, const Ints& image, const Ints& places)
    : taps_(element_count(kernel)), cells_(element_count(image)), places_(element_count(places)) {
  constexpr int64_t kMostTaps = int64_t{1} << 24;
  require(taps_ <= kMostTaps, "the kernel {} has more than {} cells", kernel, kMostTaps);
  for (size_t a = 0; a < kernel.size(); ++a) {
    axes_.push_back({image[a], places[a], kernel[a], window.strides[a], window.dilations[a], window.before[a].value()});
  }
}

void WindowCells::at(int64_t place, int64_t* cells) const {
  // From the last axis outwards, the list so far is repeated for each tap of the next axis.
  cells[0] = 0;
  int64_t listed = 1;
  int64_t pitch = 1;
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
    const int64_t first = place % axis->places * axis->stride - axis->before;
    place /= axis->places;
    for (int64_t tap = axis->kernel - 1; tap >= 0; --tap) {
      const int64_t position = first + tap * axis->dilation;
      const bool is_inside = position >= 0 && position < axis->size;
      for (int64_t i = 0; i < listed; ++i) {
        cells[tap * listed + i] = is_inside && cells[i] >= 0 ? cells[i] + position * pitch : -1;
      }
    }
    listed *= axis->kernel;
    pitch *= axis->size;
  }
}

Tensor with_channels_last(const Tensor& x, bool channels_last) {
  return channels_last ? x : x.transposed(Perm::to_channels_last(x.rank()));
}

Tensor in_layout(const Tensor& channels_last_tensor, bool channels_last) {
  if (channels_last) return channels_last_tensor;
  return channels_last_tensor.transposed(Perm::to_channels_first(channels_last_tensor.rank()));
}

Ints shape_with_channels_last(const Type& type, bool channels_last) {
  return to_ints(channels_last ? type.shape : Perm::to_channels_last(type.rank()).apply(type.shape));
}

Ints inner_sizes(const Ints& shape) { return {shape.begin() + 1, shape.end() - 1}; }

Tensor Conv::run(const Tensors& in, const Type& out) const {
  return with_wrapping_type(out.dtype, [&]<class T>(T) { return convolve<T>(in, *this, false, out); });
}

Tensor ConvTranspose::run(const Tensors& in, const Type& out) const {
  const Conv mirrored{window, groups, channels_last};
  return with_wrapping_type(out.dtype, [&]<class T>(T) { return convolve<T>(in, mirrored, true, out); });
}

Tensor Pool::run(const Tensors& in, const Type& out) const {
  const Tensor x = with_channels_last(in[0], channels_last);
  const Tensor y = with_number_type(out.dtype, [&]<class T>(T) { return pool<T>(x, *this, out); });
  return in_layout(y.cast(out.dtype), channels_last);
}

Tensor Lrn::run(const Tensors& in, const Type& out) const {
  const Tensor input = with_channels_last(in[0], channels_last);
  const Elements<double> x(input);
  Tensor result = Tensor::uninitialized(DType::float64, input.shape());
  double* y = result.writable<double>().data();
  const int64_t width = input.shape().back();
  for (int64_t start = 0; start < result.count(); start += width) {
    for (int64_t c = 0; c < width; ++c) {
      double squares = 0;
      const int64_t last = std::min(width - 1, c + size / 2);
      for (int64_t i = std::max<int64_t>(0, c - (size - 1) / 2); i <= last; ++i) squares += x[start + i] * x[start + i];
      y[start + c] = x[start + c] / std::pow(bias + alpha / static_cast<double>(size) * squares, beta);
    }
  }
  return in_layout(result.cast(out.dtype), channels_last);
}

}  // namespace opfit

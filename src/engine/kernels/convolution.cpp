#include <algorithm>

#include "engine/simd.h"
#include "engine/tuned.h"
#include "ops/movement.h"
#include "ops/window_cells.h"

// Everything here works with channels last. The other layout is transposed on the way in and out.
namespace opfit::engine {
namespace {

Ints without_last(const Ints& sizes) { return {sizes.begin(), sizes.end() - 1}; }

// Splits a sliding window over a batch of images into lines. A line runs along the last spatial axis, and the window
// sweeps along it.
class Lines {
 public:
  Lines(const Window& window, const Ints& kernel, const Tensor& x, const Ints& result_shape)
      : outer_(window, without_last(kernel), without_last(inner_sizes(x.shape())),
               without_last(inner_sizes(result_shape))),
        sweep_{x.shape().end()[-2],   result_shape.end()[-2],  kernel.back(),
               window.strides.back(), window.dilations.back(), window.before.back().value()},
        count_(x.shape()[0] * outer_.places()),
        channels_(x.shape().back()),
        x_(x.values<float>().data()) {}

  int64_t count() const { return count_; }
  int64_t rows() const { return outer_.taps(); }
  int64_t channels() const { return channels_; }
  const Sweep& sweep() const { return sweep_; }

  // The lines of the input that one line of the result is made from; -1 for padding.
  void find_rows(int64_t line, Ints& rows) const {
    outer_.at(line % outer_.places(), rows.data());
    const int64_t first = line / outer_.places() * outer_.cells();
    for (int64_t& row : rows) row += row < 0 ? 0 : first;
  }

  const float* cell(int64_t row, int64_t position) const { return x_ + (row * sweep_.size + position) * channels_; }

 private:
  WindowCells outer_;
  Sweep sweep_;
  int64_t count_, channels_;
  const float* x_;
};

// Fills the GEMM's table of pointers for the output positions in [first, end).
void locate_taps(const Lines& lines, int64_t channel, int64_t first, int64_t end, const float** table) {
  const Sweep sweep = lines.sweep();
  const int64_t taps = lines.rows() * sweep.kernel;
  const int64_t channels = lines.channels();
  Ints rows(lines.rows());
  for (int64_t line = first / sweep.places; line * sweep.places < end; ++line) {
    lines.find_rows(line, rows);
    const int64_t start = std::max<int64_t>(0, first - line * sweep.places);
    const int64_t count = std::min(sweep.places, end - line * sweep.places) - start;
    const float** column = table;
    for (const int64_t row : rows) {
      const float* cells = row < 0 ? nullptr : lines.cell(row, 0) + channel;
      const auto size = static_cast<uint64_t>(row < 0 ? 0 : sweep.size);
      for (int64_t tap = 0; tap < sweep.kernel; ++tap, ++column) {
        int64_t position = start * sweep.stride - sweep.before + tap * sweep.dilation;
        for (int64_t i = 0; i < count; ++i, position += sweep.stride) {
          column[i * taps] = static_cast<uint64_t>(position) < size ? cells + position * channels : nullptr;
        }
      }
    }
    table += count * taps;
  }
}

// Runs `slide` on each line of the result. `weights` are [taps, channels], or null for a pool.
void slide_window(const Call& call, const Lines& lines, Simd::Slide slide, const float* weights, float* y) {
  const Simd& vectors = simd();
  const int64_t length = lines.sweep().places * lines.channels();
  const int64_t weights_per_row = lines.sweep().kernel * lines.channels();
  const float* bias = call.floats(2);
  const Epilogue& epilogue = call.epilogue;
  call.workspace.threads.for_each(lines.count(), grain_for(length), [&](int64_t first, int64_t end) {
    Ints found(lines.rows());
    std::vector<WindowLine::Row> rows;
    for (int64_t line = first; line < end; ++line) {
      lines.find_rows(line, found);
      rows.clear();
      for (int64_t i = 0; i < lines.rows(); ++i) {
        if (found[i] >= 0) rows.push_back({lines.cell(found[i], 0), weights ? weights + i * weights_per_row : nullptr});
      }
      float* result = y + line * length;
      slide({rows, lines.sweep(), lines.channels(), bias, result});
      if (epilogue.residual != nullptr) {
        vectors.binary(BinaryFn::add)({result, 1}, {epilogue.residual + line * length, 1}, result, length);
      }
      if (epilogue.clips()) vectors.clip(result, result, length, epilogue.low, epilogue.high);
    }
  });
}

Ints last_layout(const Ints& shape, bool channels_last) {
  return channels_last ? shape : Perm::to_channels_last(static_cast<int>(shape.size())).apply(shape);
}

Tensor allocate_result(const Call& call, bool channels_last) {
  return call.allocate(last_layout(call.shape, channels_last));
}

// Passes the weights to `read` with channels last, without keeping any computed or transposed copy in memory.
void read_weights(const Tensor& weights, bool channels_last, const std::function<void(const Tensor&)>& read) {
  weights.stream([&](Bytes bytes) {
    read(with_channels_last(Tensor::view(DType::float32, weights.shape(), bytes, {}), channels_last));
  });
}

class DepthwiseConv {
 public:
  DepthwiseConv(const Conv& op, const Tensor& weights) {
    read_weights(weights, op.channels_last, [&](const Tensor& w) {
      kernel_ = inner_sizes(w.shape());
      weights_ = w.strided({element_count(kernel_), w.shape()[0]}, {1, element_count(kernel_)}, 0);
    });
  }

  Tensors operator()(const Call& call) const {
    const Conv& op = *call.op.as<Conv>();
    const Tensor x = with_repeated_channels(with_channels_last(call.in[0], op.channels_last), call);
    Tensor y = allocate_result(call, op.channels_last);
    slide_window(call, Lines(op.window, kernel_, x, y.shape()), simd().depthwise, weights_.values<float>().data(),
                 y.writable<float>().data());
    return {in_layout(y, op.channels_last)};
  }

 private:
  // With a depth multiplier above 1, repeats each input channel once for each of its filters.
  Tensor with_repeated_channels(const Tensor& x, const Call& call) const {
    Ints shape = x.shape();
    const int64_t copies = weights_.shape()[1] / shape.back();
    if (copies == 1) return x;
    shape.back() *= copies;
    Tensor result = call.allocate(shape);
    float* y = result.writable<float>().data();
    for (const float value : x.values<float>()) y = std::fill_n(y, copies, value);
    return result;
  }

  Ints kernel_;
  Tensor weights_;
};

class DenseConv {
 public:
  DenseConv(const Conv& op, const Tensor& weights) {
    read_weights(weights, op.channels_last, [&](const Tensor& w) {
      kernel_ = inner_sizes(w.shape());
      const int64_t depth = w.count() / w.shape()[0];
      for (int64_t group = 0; group < op.groups; ++group) {
        groups_.emplace_back(w.bytes().data() + group * (w.byte_count() / op.groups), depth, w.shape()[0] / op.groups,
                             1, depth);
      }
    });
  }

  Tensors operator()(const Call& call) const {
    const Conv& op = *call.op.as<Conv>();
    Tensor x = with_channels_last(call.in[0], op.channels_last);
    Tensor result = allocate_result(call, op.channels_last);
    Window window = op.window;
    Ints kernel = kernel_;
    if (op.groups == 1) merge_last_taps(x, window, kernel);
    const Lines lines(window, kernel, x, result.shape());
    const int64_t width = result.shape().back();
    const float* bias = call.floats(2);
    float* y = result.writable<float>().data();
    call.workspace.threads.for_each(op.groups, 1, [&](int64_t group, int64_t) {
      const int64_t column = group * groups_[group].columns();
      const int64_t channel = group * (lines.channels() / op.groups);
      const IndirectRows rows{
          result.count() / width, lines.rows() * lines.sweep().kernel,
          [&](int64_t first, int64_t end, const float** table) { locate_taps(lines, channel, first, end, table); }};
      Epilogue epilogue = call.epilogue;
      if (bias != nullptr) epilogue.bias = bias + column;
      if (epilogue.residual != nullptr) epilogue.residual += column;
      multiply(rows, groups_[group], epilogue, y + column, width, call.workspace.threads);
    });
    return {in_layout(result, op.channels_last)};
  }

 private:
  // With few channels, locating a tap costs more than multiplying it. Taps along the last spatial axis are adjacent in
  // memory, so once that axis is padded they can be treated as one tap with more channels.
  static void merge_last_taps(Tensor& x, Window& window, Ints& kernel) {
    constexpr int64_t kFewChannels = 16;
    if (x.shape().back() > kFewChannels || kernel.back() == 1 || window.dilations.back() != 1) return;
    if (window.before.back().value() + window.after.back().value() > 2 * kernel.back()) return;
    Pad pad{Shape(x.rank()), Shape(x.rank())};
    std::swap(pad.before.end()[-2], window.before.back());
    std::swap(pad.after.end()[-2], window.after.back());
    x = Op(pad).run({x})[0];
    kernel.back() = 1;
  }

  Ints kernel_;
  std::vector<PackedWeights> groups_;
};

// Multiplies each cell of the input by the weights of all taps at once, and adds the products where they belong.
class TransposedConv {
 public:
  TransposedConv(const ConvTranspose& op, const Tensor& weights) {
    read_weights(weights, op.channels_last, [&](const Tensor& w) {
      kernel_ = inner_sizes(w.shape());
      const int64_t columns = w.count() / w.shape()[0];
      weights_.emplace(w.bytes().data(), w.shape()[0], columns, columns, 1);
    });
  }

  Tensors operator()(const Call& call) const {
    constexpr int64_t kProductsAtOnce = int64_t{1} << 18;
    const ConvTranspose& op = *call.op.as<ConvTranspose>();
    const Tensor x = with_channels_last(call.in[0], op.channels_last);
    Tensor result = allocate_result(call, op.channels_last);
    const int64_t width = result.shape().back();
    float* y = result.writable<float>().data();
    const Tensor bias = call.in.size() > 2 ? call.in[2] : Tensor::zeros(DType::float32, {width});
    const float* start = bias.values<float>().data();
    for (int64_t offset = 0; offset < result.count(); offset += width) std::copy_n(start, width, y + offset);

    const WindowCells window(op.window, kernel_, inner_sizes(result.shape()), inner_sizes(x.shape()));
    const int64_t depth = weights_->depth();
    const int64_t places = x.count() / depth;
    const int64_t batch = std::min(places, std::max<int64_t>(kProductsAtOnce / weights_->columns(), 60));
    Tensor products = call.allocate({batch, weights_->columns()});
    const Simd::Zip add = simd().binary(BinaryFn::add);
    Ints cells(window.taps());
    for (int64_t first = 0; first < places; first += batch) {
      const int64_t count = std::min(batch, places - first);
      float* product = products.writable<float>().data();
      multiply(IndirectRows::of_matrix(x.values<float>().data() + first * depth, count, depth), *weights_, {}, product,
               weights_->columns(), call.workspace.threads);
      for (int64_t place = first; place < first + count; ++place) {
        window.at(place % window.places(), cells.data());
        float* image = y + place / window.places() * window.cells() * width;
        for (const int64_t cell : cells) {
          if (cell >= 0) add({image + cell * width, 1}, {product, 1}, image + cell * width, width);
          product += width;
        }
      }
    }
    return {in_layout(result, op.channels_last)};
  }

 private:
  Ints kernel_;
  std::optional<PackedWeights> weights_;
};

Tensors pool(const Call& call) {
  const Pool& op = *call.op.as<Pool>();
  const Tensor x = with_channels_last(call.in[0], op.channels_last);
  Tensor y = allocate_result(call, op.channels_last);
  slide_window(call, Lines(op.window, op.kernel, x, y.shape()),
               op.fn == PoolFn::max ? simd().max_pool : simd().average_pool, nullptr, y.writable<float>().data());
  return {in_layout(y, op.channels_last)};
}

Kernel with_weights(const Op& op, const Tensor& weights) {
  const Conv* conv = op.as<Conv>();
  if (conv == nullptr) return TransposedConv(*op.as<ConvTranspose>(), weights);
  const bool is_depthwise = conv->groups > 1 && channel_count(weights.type().shape, conv->channels_last) == 1;
  return is_depthwise ? Kernel(DepthwiseConv(*conv, weights)) : Kernel(DenseConv(*conv, weights));
}

}  // namespace

Kernel convolution_kernel(const Node& node, const Tensors& constants) {
  if (node.as<Pool>() != nullptr) return pool;
  const ConvTranspose* transposed = node.as<ConvTranspose>();
  if (node.as<Conv>() == nullptr && (transposed == nullptr || transposed->groups != 1)) return {};
  if (constants[1]) return with_weights(node.op, constants[1]);
  return [](const Call& call) { return with_weights(call.op, call.in[1])(call); };
}

}  // namespace opfit::engine

#include <limits>

#include "formats/common/arrays.h"
#include "formats/tflite/extras.h"
#include "formats/tflite/import/operands.h"

// MediaPipe's custom ops. Their options are the bytes of the runtime's own C structures. All become standard ops,
// which a stock interpreter can run.
namespace opfit::tflite::importing {
namespace {

constexpr int64_t kMostWindowCells = 64;
constexpr double kIndexOffset = 0.1;  // keeps a float index from being rounded down

struct Options {
  std::string padding;
  Window window = Window::unit(2);
  Ints kernel;
  std::string activation = "NONE";
};

// The options are int32 fields: padding, stride width, stride height and, for a pool, filter width, filter height and
// activation.
Options options_of(const Node& n, bool is_pool) {
  const Tensor bytes = n.attributes.tensor(extra::kCustomOptions);
  const int64_t count = is_pool ? 6 : 3;
  require(bytes.count() >= 4 * count, "its options have {} bytes, fewer than {}", bytes.count(), 4 * count);
  const Ints words = Tensor::copy_of(DType::int32, {count}, bytes.bytes().first(4 * count)).ints();
  require(words[0] == 1 || words[0] == 2, "its padding is {}, neither SAME nor VALID", words[0]);
  Options options{.padding = words[0] == 1 ? "SAME" : "VALID"};
  options.window.strides = {words[2], words[1]};
  if (!is_pool) return options;
  options.kernel = {words[4], words[3]};
  require(words[5] >= 0 && words[5] <= 3, "its activation is {}, not 0 to 3", words[5]);
  options.activation = Strings{"NONE", "RELU", "RELU_N1_TO_1", "RELU6"}.at(words[5]);
  require(words[3] * words[4] <= kMostWindowCells, "its window {} has more than {} cells", options.kernel,
          kMostWindowCells);
  return options;
}

Outcome import_transpose_conv_bias(Builder& b, const Node& n) {
  const Options options = options_of(n, false);
  const Value x = n.input(0);
  const Value weights = b.transpose(n.input(1), {3, 1, 2, 0});
  const Ints kernel = kernel_of(weights);
  Window window = padded(options.window, options.padding, x, kernel);
  // For SAME, MediaPipe's own kernel pads as a forward convolution of the input would, but the delegates, which the
  // file's shapes follow, make the output size the input size times the stride. The two agree if the stride divides the
  // size.
  for (int i = 0; i < 2 && options.padding == "SAME"; ++i) {
    const Value y = n.output();
    const bool is_declared = y.rank() == 4 && y.dim(i + 1).is_known() && x.dim(i + 1).is_known();
    const Dim full = (x.dim(i + 1) - 1) * window.strides[i] + kernel[i];
    if (is_declared && y.dim(i + 1) == full - window.before[i] - window.after[i]) continue;
    window.before[i] = max(kernel[i] - window.strides[i], 0).value() / 2;
    window.after[i] = kernel[i] - window.strides[i] - window.before[i];
  }
  return b.add(ConvTranspose{.window = window, .channels_last = true}, {x, weights, n.input(2)});
}

// The second output says where in its window each maximum first occurs.
Outcome import_max_pooling_with_argmax(Builder& b, const Node& n) {
  const Options options = options_of(n, true);
  const Value x = n.input(0);
  const Window window = padded(options.window, options.padding, x, options.kernel);
  const Value largest = b.add(Pool{PoolFn::max, options.kernel, window, true}, x);
  const Value wide = pad_spatially(b, x, window, true, std::numeric_limits<float>::lowest());
  const int64_t width = options.kernel[1];
  int64_t cell = options.kernel[0] * width - 1;
  Value where = b.full(largest.shape(), static_cast<double>(cell) + kIndexOffset);
  while (cell-- > 0) {
    const Value rows = b.slice(wide, 1, Range{cell / width, largest.dim(1), window.strides[0]});
    const Value candidates = b.slice(rows, 2, Range{cell % width, largest.dim(2), window.strides[1]});
    where = b.select(b.equal(candidates, largest), static_cast<double>(cell) + kIndexOffset, where);
  }
  return Values{activated(b, largest, options.activation), where};
}

Outcome import_max_unpooling(Builder& b, const Node& n) {
  const Options options = options_of(n, true);
  const Value x = n.input(0);
  const Ints& kernel = options.kernel;
  if (padded(options.window, "VALID", x, kernel).strides != kernel) {
    return refuse("its strides {} differ from its window {}", options.window.strides, kernel);
  }
  const Value where = b.unary(UnaryFn::floor, n.input(1));
  Values rows;
  for (int64_t row = 0; row < kernel[0]; ++row) {
    Values cells;
    for (int64_t column = 0; column < kernel[1]; ++column) {
      cells.push_back(b.select(b.equal(where, static_cast<double>(row * kernel[1] + column)), x, 0.0));
    }
    rows.push_back(b.reshape(b.concat(cells, 3), {x.dim(0), x.dim(1), x.dim(2) * kernel[1], x.dim(3)}));
  }
  return b.reshape(b.concat(rows, 2), {x.dim(0), x.dim(1) * kernel[0], x.dim(2) * kernel[1], x.dim(3)});
}

}  // namespace

OpConverters mediapipe_converters() {
  return {
      {"Convolution2DTransposeBias", import_transpose_conv_bias},
      {"MaxPoolingWithArgmax2D", import_max_pooling_with_argmax},
      {"MaxUnpooling2D", import_max_unpooling},
  };
}

}  // namespace opfit::tflite::importing

#include <cmath>

#include "formats/common/image_resize.h"
#include "formats/keras/import/converters.h"

// The converters here work on channels-last tensors; `in_either_layout` adapts them.
namespace opfit::keras::importing {
namespace {

// From a class's name, such as Conv2DTranspose.
int spatial_rank(const Call& c) {
  const size_t digit = c.type().find_first_of("123");
  return digit == std::string::npos ? 2 : c.type()[digit] - '0';
}

template <Value (*Layer)(Builder&, const Call&, Value)>
Value apply_channels_last(Builder& b, const Call& c) {
  const Value x = c.tensor();
  require_rank(x, spatial_rank(c) + 2);
  const std::string layout = c.text("data_format", "channels_last");
  if (layout == "channels_last") return Layer(b, c, x);
  require(layout == "channels_first", "its data_format is \"{}\"", layout);
  const Value y = Layer(b, c, b.transpose(x, Perm::to_channels_last(x.rank())));
  return y.rank() == x.rank() ? b.transpose(y, Perm::to_channels_first(y.rank())) : y;
}

// The activation comes last, since a softmax acts on the last axis in either layout.
template <Value (*Layer)(Builder&, const Call&, Value)>
Outcome in_either_layout(Builder& b, const Call& c) {
  return activated(b, c, apply_channels_last<Layer>(b, c));
}

Window unpadded_window(const Call& c) {
  Window window = Window::unit(spatial_rank(c));
  window.strides = c.positive_integers("strides", window.rank(), 1);
  window.dilations = c.positive_integers("dilation_rate", window.rank(), 1);
  return window;
}

Window padded(Window window, const Call& c, Value x, const Ints& kernel) {
  const std::string padding = c.text("padding", "valid");
  if (padding == "same") return window.same(spatial_part(x.shape(), true), kernel);
  if (padding == "causal" && window.rank() == 1) {
    window.before[0] = window.span_of(kernel, 0) - 1;
  } else {
    require(padding == "valid", "its padding is \"{}\"", padding);
  }
  return window;
}

Ints kernel_of(const Call& c, Value weights) {
  require_rank(weights, spatial_rank(c) + 2);
  Ints kernel = to_ints(Shape(weights.shape().begin(), weights.shape().end() - 2));
  require(kernel == c.positive_integers("kernel_size", spatial_rank(c)), "its weights, {}, do not fit its kernel_size",
          weights.type());
  return kernel;
}

// `weights` are [kernel..., inputs / groups, outputs]. The bias may be null.
Value convolved(Builder& b, Value x, Value weights, Value bias, const Window& window, int64_t groups) {
  Values inputs{as_float(b, x), b.transpose(weights, Perm::moving(weights.rank(), weights.rank() - 1, 0))};
  if (bias) inputs.push_back(bias);
  return b.add(Conv{.window = window, .groups = groups, .channels_last = true}, inputs);
}

// The kernels, and then the bias or null.
Values kernels_and_bias(Builder& b, const Call& c, size_t kernel_count) {
  Values weights = c.weights(b, kernel_count + (c.flag("use_bias", true) ? 1 : 0));
  weights.resize(kernel_count + 1);
  return weights;
}

Value convolution(Builder& b, const Call& c, Value x) {
  const Values weights = kernels_and_bias(b, c, 1);
  const Window window = padded(unpadded_window(c), c, x, kernel_of(c, weights[0]));
  return convolved(b, x, weights[0], weights[1], window, c.positive_integers("groups", 1, 1)[0]);
}

// `weights` are [kernel..., inputs, multiplier].
Value convolved_by_channel(Builder& b, const Call& c, Value x, Value weights, Value bias) {
  const Ints kernel = kernel_of(c, weights);
  Shape shape = to_shape(kernel);
  shape.insert(shape.end(), {Dim(1), weights.dim(-2) * weights.dim(-1)});
  const Window window = padded(unpadded_window(c), c, x, kernel);
  return convolved(b, x, b.reshape(weights, shape), bias, window, weights.dim(-2).value());
}

Value depthwise_convolution(Builder& b, const Call& c, Value x) {
  const Values weights = kernels_and_bias(b, c, 1);
  return convolved_by_channel(b, c, x, weights[0], weights[1]);
}

Value separable_convolution(Builder& b, const Call& c, Value x) {
  const Values weights = kernels_and_bias(b, c, 2);
  require_rank(weights[1], x.rank());
  return convolved(b, convolved_by_channel(b, c, x, weights[0], {}), weights[1], weights[2],
                   Window::unit(spatial_rank(c)), 1);
}

Value transposed_convolution(Builder& b, const Call& c, Value x) {
  const Values weights = kernels_and_bias(b, c, 1);
  const Ints kernel = kernel_of(c, weights[0]);
  const std::string padding = c.text("padding", "valid");
  const bool is_same = padding == "same";
  require(is_same || padding == "valid", "its padding is \"{}\"", padding);
  require(c.integer("groups", 1) == 1, "it has groups");
  Window window = unpadded_window(c);
  for (int i = 0; i < window.rank(); ++i) {
    const int64_t span = window.span_of(kernel, i).value();
    int64_t cropped = is_same ? span - window.strides[i] : std::min<int64_t>(span - window.strides[i], 0);
    if (c.has("output_padding")) {
      const bool is_list = c.kind("output_padding") == Call::Kind::list;
      cropped =
          (is_same ? span / 2 * 2 : 0) - c.integer(is_list ? fmt::format("output_padding/{}", i) : "output_padding");
    }
    window.before[i] = std::max<int64_t>(cropped, 0) / 2;
    window.after[i] = cropped - window.before[i];
  }
  Values inputs{as_float(b, x), b.transpose(weights[0], Perm::moving(x.rank(), x.rank() - 1, 0))};
  if (weights[1]) inputs.push_back(weights[1]);
  return b.add(ConvTranspose{.window = window, .channels_last = true}, inputs);
}

template <PoolFn Fn>
Value pool(Builder& b, const Call& c, Value x) {
  const Ints kernel = c.positive_integers("pool_size", spatial_rank(c));
  Window window = unpadded_window(c);
  if (!c.has("strides")) window.strides = kernel;
  return b.add(Pool{Fn, kernel, padded(window, c, x, kernel), true}, as_float(b, x));
}

template <ReduceFn Fn>
Value global_pool(Builder& b, const Call& c, Value x) {
  const Ints axes = axis_range(1, x.rank() - 1);
  const bool keep_dims = c.flag("keepdims");
  if (!c.mask()) return b.reduce(Fn, as_float(b, x), axes, keep_dims);
  require_rank(c.mask(), 2);
  const Value counts = b.unsqueeze(as_float(b, as_mask(b, c.mask())), {-1});
  return b.divide(b.reduce(ReduceFn::sum, b.times(as_float(b, x), counts), axes, keep_dims),
                  b.reduce(ReduceFn::sum, counts, axes, keep_dims));
}

// A setting that is one amount, one for each axis, or a pair for each axis. In one dimension a list is a pair.
int64_t margin(const Call& c, std::string name, int axis, int side) {
  if (c.kind(name) == Call::Kind::list && (spatial_rank(c) > 1 || c.kind(name + "/0") == Call::Kind::list)) {
    name += fmt::format("/{}", axis);
  }
  const int64_t amount = c.integer(c.kind(name) == Call::Kind::list ? fmt::format("{}/{}", name, side) : name);
  require(amount >= 0, "its {} is negative", name);
  return amount;
}

template <bool Crops>
Value with_margins(Builder& b, const Call& c, Value x) {
  std::array<Shape, 2> amounts{Shape(x.rank(), 0), Shape(x.rank(), 0)};
  for (int axis = 0; axis < spatial_rank(c); ++axis) {
    for (const int side : {0, 1}) {
      amounts.at(side)[axis + 1] = Crops ? -margin(c, "cropping", axis, side) : margin(c, "padding", axis, side);
    }
  }
  return b.pad(x, amounts[0], amounts[1]);
}

Value upsampling(Builder& b, const Call& c, Value x) {
  const Ints factors = c.positive_integers("size", spatial_rank(c));
  Shape sizes = spatial_part(x.shape(), true);
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = sizes[i] * factors[i];
  const std::string method = c.text("interpolation", "nearest");
  if (method != "nearest") return resized(b, x, sizes, method);
  return b.add(Resize{.sizes = sizes,
                      .scales = Floats(factors.begin(), factors.end()),
                      .coordinates = Coordinates::asymmetric,
                      .rounding = Rounding::floor,
                      .channels_last = true},
               x);
}

Value resizing(Builder& b, const Call& c, Value x) {
  const Shape sizes{c.positive_integers("height", 1)[0], c.positive_integers("width", 1)[0]};
  return resized(b, as_float(b, x), sizes, c.text("interpolation", "bilinear"));
}

Value center_crop(Builder& b, const Call& c, Value x) {
  for (const int axis : {1, 2}) {
    const int64_t size = c.positive_integers(axis == 1 ? "height" : "width", 1)[0];
    require(x.dim(axis).is_known() && x.dim(axis).value() >= size, "its input, {}, may be smaller than the crop",
            x.type());
    x = b.slice(x, axis, (x.dim(axis).value() - size) / 2, size);
  }
  return as_float(b, x);
}

// One step of a ConvLSTM: [h, c] after `state`. `from_input` is the step's input, already convolved.
Values convolutional_lstm_step(Builder& b, const Call& c, Value from_input, Value kernel, const Values& state) {
  const Window window = Window::unit(spatial_rank(c)).same(spatial_part(state[0].shape(), true), kernel_of(c, kernel));
  const Value sums = b.plus(from_input, convolved(b, state[0], kernel, {}, window, 1));
  const Values parts = b.split(sums, -1, Shape(4, state[0].dim(-1)));
  const auto gate = [&](size_t index) { return activated(b, c, parts[index], "recurrent_activation"); };
  const Value cell = b.plus(b.times(gate(1), state[1]), b.times(gate(0), activated(b, c, parts[2])));
  return {b.times(gate(3), activated(b, c, cell)), cell};
}

Outcome import_convolutional_lstm(Builder& b, const Call& c) {
  if (c.number("dropout", 0) > 0 || c.number("recurrent_dropout", 0) > 0) require_inference(c);
  require(!c.mask(sequence_argument(c)), "its input is masked");
  require(c.text("data_format", "channels_last") == "channels_last", "its channels come first");
  Value x = c.tensor(sequence_argument(c));
  require_rank(x, spatial_rank(c) + 3);
  x = b.transpose(x, Perm::swapping(x.rank(), 0, 1));
  if (c.flag("go_backwards")) x = b.reverse(x, 0);
  const Dim steps = x.dim(0);
  const Dim batch = x.dim(1);
  const auto with_leading = [](Shape shape, const Shape& leading, int replaced) {
    shape.erase(shape.begin(), shape.begin() + replaced);
    shape.insert(shape.begin(), leading.begin(), leading.end());
    return shape;
  };

  const Values weights = kernels_and_bias(b, c, 2);
  x = b.reshape(x, with_leading(x.shape(), {steps * batch}, 2));
  x = convolved(b, x, weights[0], weights[2], padded(unpadded_window(c), c, x, kernel_of(c, weights[0])), 1);
  Shape item = with_leading(x.shape(), {batch}, 1);
  item.back() = c.positive_integers("filters", 1)[0];
  x = b.reshape(x, with_leading(x.shape(), {steps, batch}, 1));
  Values state = initial_state(c);
  if (state.empty()) state.assign(2, b.full(item, 0));
  require(state.size() == 2, "it is given {} initial states", state.size());
  for (Value& each : state) each = b.reshape(each, item);

  const Values results = b.loop(b.dim(steps), {}, state, {x, weights[1]}, [&](Builder& body, const Values& in) {
    const Values next = convolutional_lstm_step(body, c, body.gather(in[3], in[0], 0), in[4], {in[1], in[2]});
    return Values{body.scalar(1, DType::boolean), body.reshape(next[0], in[1].shape()),
                  body.reshape(next[1], in[2].shape()), next[0]};
  });
  const Value sequence = b.reshape(results[2], with_leading(item, {steps}, 0));
  Values outputs{c.flag("return_sequences") ? b.transpose(sequence, Perm::swapping(sequence.rank(), 0, 1))
                                            : results[0]};
  if (c.flag("return_state")) outputs.insert(outputs.end(), {results[0], results[1]});
  outputs.resize(c.output_count());
  return outputs;
}

constexpr std::string_view kConvolutionSettings =
    "activation data_format depth_multiplier dilation_rate filters groups kernel_size output_padding padding strides "
    "use_bias";
constexpr std::string_view kPoolSettings = "data_format padding pool_size strides";

}  // namespace

Value resized(Builder& b, Value x, const Shape& sizes, const std::string& method) {
  require_rank(x, 4);
  require(sizes.size() == 2, "its size is not a height and a width");
  Resize op{.sizes = sizes, .channels_last = true};
  if (method == "nearest") {
    op.coordinates = Coordinates::tf_half_pixel_for_nn;
    op.rounding = Rounding::floor;
    return resize_image(b, op, x);
  }
  require(method == "bilinear", "its interpolation is \"{}\"; opfit reads nearest and bilinear", method);
  op.sampling = Sampling::linear;
  return b.add(op, as_float(b, x));
}

LayerConverters spatial_layers() {
  return {
      {"AveragePooling1D AveragePooling2D AveragePooling3D", in_either_layout<pool<PoolFn::average>>, kPoolSettings},
      {"CenterCrop", in_either_layout<center_crop>, "data_format height width"},
      {"Conv1D Conv2D Conv3D", in_either_layout<convolution>, kConvolutionSettings},
      {"Conv1DTranspose Conv2DTranspose Conv3DTranspose", in_either_layout<transposed_convolution>,
       kConvolutionSettings},
      {"ConvLSTM1D ConvLSTM2D ConvLSTM3D", import_convolutional_lstm,
       "activation data_format dilation_rate dropout filters go_backwards kernel_size padding recurrent_activation "
       "recurrent_dropout return_sequences return_state strides unit_forget_bias unroll use_bias zero_output_for_mask",
       "x|inputs|sequences initial_state"},
      {"Cropping1D Cropping2D Cropping3D", in_either_layout<with_margins<true>>, "cropping data_format"},
      {"DepthwiseConv1D DepthwiseConv2D", in_either_layout<depthwise_convolution>, kConvolutionSettings},
      {"GlobalAveragePooling1D GlobalAveragePooling2D GlobalAveragePooling3D",
       in_either_layout<global_pool<ReduceFn::mean>>, "data_format keepdims"},
      {"GlobalMaxPooling1D GlobalMaxPooling2D GlobalMaxPooling3D", in_either_layout<global_pool<ReduceFn::max>>,
       "data_format keepdims"},
      {"MaxPooling1D MaxPooling2D MaxPooling3D", in_either_layout<pool<PoolFn::max>>, kPoolSettings},
      {"Resizing", in_either_layout<resizing>, "data_format fill_mode fill_value height interpolation width"},
      {"SeparableConv1D SeparableConv2D", in_either_layout<separable_convolution>, kConvolutionSettings},
      {"UpSampling1D UpSampling2D UpSampling3D", in_either_layout<upsampling>, "data_format interpolation size"},
      {"ZeroPadding1D ZeroPadding2D ZeroPadding3D", in_either_layout<with_margins<false>>, "data_format padding"},
  };
}

}  // namespace opfit::keras::importing

#include "debug/probe/forms.h"

#include <algorithm>

namespace opfit::probing {
namespace {

using Forms = std::vector<Form>;

constexpr int64_t kLongestAxis = 1 << 17;
constexpr std::string_view kPadding = "padded, auto_pad, pads.0+, pads_begin.0+";

ProbedSetting batch_setting() { return {"input.batch", &Settings::batch, 16}; }
ProbedSetting depth_setting() { return {"input.depth", &Settings::depth, kLongestAxis}; }

template <class Make>
Form form(Make make, std::string_view marks = {}, std::vector<ProbedSetting> probed_settings = {}) {
  return {[make](SampleBuilder& s) { return Values{make(s)}; }, marks, std::move(probed_settings)};
}

Form representative(Form plain) {
  plain.is_representative = true;
  return plain;
}

Form one_input(const Op& op, std::string_view marks = {}, std::vector<ProbedSetting> probed_settings = {}) {
  return form([op](SampleBuilder& s) { return s.add_verbatim(op, {s.tensor()}); }, marks, std::move(probed_settings));
}

Form ranged(const Op& op, double low, double high, std::vector<ProbedSetting> probed_settings = {}) {
  return form([=](SampleBuilder& s) { return s.add(op, s.tensor(), s.between(low, high)); }, {},
              std::move(probed_settings));
}

Form two_inputs(BinaryFn fn) {
  return form([fn](SampleBuilder& s) { return s.add(Binary{fn}, Values{s.tensor(), s.tensor()}); });
}

void add_elementwise(Forms& forms) {
  using enum UnaryFn;
  forms.push_back(representative(two_inputs(BinaryFn::add)));
  forms.push_back(representative(ranged(Unary{sigmoid}, 0, 1)));
  forms.push_back(ranged(Unary{tanh}, -1, 1));
  for (const UnaryFn fn : {abs, neg, sign, floor, ceil, round, sqrt, rsqrt, exp, log, sin, cos, erf, silu, softplus,
                           mish, gelu, hard_swish}) {
    forms.push_back(one_input(Unary{fn}));
  }
  for (const Unary& op : {Unary{elu, 1}, Unary{leaky_relu, 0.1F}, Unary{hard_sigmoid, 0.2F, 0.5F}}) {
    forms.push_back(one_input(op));
  }
  for (const Clip& op : {Clip{0, kInfinity}, Clip{0, 6}, Clip{-1, 1}, Clip{0, 1}}) forms.push_back(one_input(op));
  for (const BinaryFn fn : {BinaryFn::sub, BinaryFn::mul, BinaryFn::div, BinaryFn::pow, BinaryFn::min, BinaryFn::max,
                            BinaryFn::floor_div, BinaryFn::floor_mod, BinaryFn::squared_difference, BinaryFn::equal,
                            BinaryFn::not_equal, BinaryFn::less, BinaryFn::less_equal}) {
    forms.push_back(two_inputs(fn));
  }
  forms.push_back(form([](SampleBuilder& s) {
    const Value x = s.tensor();
    return s.binary(BinaryFn::prelu, x, s.like(x, 0.25));
  }));
  forms.push_back(form([](SampleBuilder& s) {
    const Value x = s.tensor();
    const Value other = s.tensor();
    return s.select(s.plain(DType::boolean, x.shape()), x, other);
  }));
  forms.push_back(form([](SampleBuilder& s) {
    const Value x = s.plain(s.set.dtype, {1, s.set.depth});
    return s.cast(x, x.dtype() == DType::int32 ? DType::int8 : DType::int32);
  }));
  forms.push_back(representative(one_input(Quantize{{DType::int8, Quantization::per_tensor(0.5F, 1)}})));
  forms.push_back(one_input(Dequantize{}));
}

// A window of the settings' size, and an image that it fits twice on each axis.
struct Sliding {
  Sliding(SampleBuilder& s, bool padded) : kernel{s.set.kernel_h, s.set.kernel_w} {
    window.strides = {s.set.stride_h, s.set.stride_w};
    window.dilations = {s.set.dilation_h, s.set.dilation_w};
    Ints sizes;
    for (const int axis : {0, 1}) {
      const int64_t extent = window.span_of(kernel, axis).value();
      const int64_t stride = window.strides[axis];
      sizes.push_back(padded ? (extent / stride + 1) * stride + 1 : extent + stride);
    }
    if (padded) window = window.same(to_shape(sizes), kernel);
    x = s.image(sizes[0], sizes[1]);
  }

  Ints kernel;
  Window window = Window::unit(2);
  Value x;
};

Value convolution(SampleBuilder& s, bool padded, int64_t groups, bool per_channel = false) {
  const Sliding sliding(s, padded);
  const bool last = s.format().channels_last;
  const int64_t channels = groups == s.set.depth ? groups * s.set.multiplier : 4;
  const Value w = s.weights(spatial_shape(channels, s.set.depth / groups, to_shape(sliding.kernel), last), per_channel);
  return s.add(Conv{sliding.window, groups, last}, s.with_bias(sliding.x, w));
}

Value dense(SampleBuilder& s, bool per_channel) {
  const Value w = s.weights({4, s.set.depth}, per_channel);
  return s.add(MatMul{.transpose_b = true}, s.with_bias(s.tensor({s.set.batch, s.set.depth}), w));
}

Value transposed_convolution(SampleBuilder& s) {
  const bool last = s.format().channels_last;
  const int64_t stride = s.set.stride_h;
  Window window = Window::unit(2);
  window.strides = {stride, stride};
  const Value w = s.weights(spatial_shape(s.set.depth, 4, {stride + 1, stride + 1}, last));
  return s.add(ConvTranspose{window, 1, last}, {s.image(2, 2), w});
}

Value resize(SampleBuilder& s, Sampling sampling, Coordinates coordinates) {
  const int64_t corner = coordinates == Coordinates::align_corners ? 1 : 0;
  const Resize op{.sizes = Shape(2, s.set.resized + corner),
                  .sampling = sampling,
                  .coordinates = coordinates,
                  .rounding = coordinates == Coordinates::asymmetric ? Rounding::floor : Rounding::round_prefer_ceil,
                  .channels_last = s.format().channels_last};
  return s.add(op, s.image(4 + corner, 4 + corner));
}

std::vector<ProbedSetting> window_settings(bool has_weights) {
  std::vector<ProbedSetting> probed_settings{
      {"stride_h, strides.0", &Settings::stride_h, 16},
      {"stride_w, strides.1", &Settings::stride_w, 16},
      {"filter_height, kernel_shape.0, kernel.0, filter.height, filter.shape.-2", &Settings::kernel_h, 512},
      {"filter_width, kernel_shape.1, kernel.1, filter.width, filter.shape.-1", &Settings::kernel_w, 512},
  };
  if (has_weights) {
    probed_settings[2].most = probed_settings[3].most = 64;
    probed_settings.push_back({"dilation_h_factor, dilations.0", &Settings::dilation_h, 32});
    probed_settings.push_back({"dilation_w_factor, dilations.1", &Settings::dilation_w, 32});
  }
  return probed_settings;
}

void add_layers(Forms& forms) {
  for (const bool padded : {false, true}) {
    forms.push_back(form([=](SampleBuilder& s) { return convolution(s, padded, 1); }, kPadding, window_settings(true)));
    forms.back().is_representative = !padded;
    forms.back().probed_settings.push_back(depth_setting());
    forms.push_back(
        form([=](SampleBuilder& s) { return convolution(s, padded, s.set.depth); }, kPadding, window_settings(true)));
    forms.back().probed_settings.push_back({"depth_multiplier", &Settings::multiplier, 8});
    for (const PoolFn fn : {PoolFn::max, PoolFn::average}) {
      const auto pool = [=](SampleBuilder& s) {
        const Sliding sliding(s, padded);
        return s.add(Pool{fn, sliding.kernel, sliding.window, s.format().channels_last}, sliding.x);
      };
      forms.push_back(form(pool, kPadding, window_settings(false)));
    }
  }
  forms.push_back(form([](SampleBuilder& s) { return convolution(s, false, 2); }, "group+, version"));
  forms.push_back(form([](SampleBuilder& s) { return convolution(s, false, 1, true); }, "filter.per_axis"));
  forms.back().quantization_key = "per_channel_conv";
  forms.push_back(form(transposed_convolution, {}, {{"stride_h, strides.0", &Settings::stride_h, 8}}));

  forms.push_back(form([](SampleBuilder& s) { return dense(s, false); }, {},
                       {{"input.width", &Settings::batch, 16}, depth_setting()}));
  forms.push_back(form([](SampleBuilder& s) { return dense(s, true); }, "filter.per_axis"));
  forms.back().quantization_key = "per_channel_dense";
  forms.push_back(
      form([](SampleBuilder& s) { return s.add(MatMul{}, Values{s.tensor({2, 4, 4}), s.tensor({2, 4, 4})}); }));

  const ProbedSetting factors{"resize_h, resize_w", &Settings::resized, 0, {2, 6, 12, 16, 32, 64}};
  for (const Sampling sampling : {Sampling::nearest, Sampling::linear}) {
    for (const Coordinates mode : {Coordinates::asymmetric, Coordinates::half_pixel, Coordinates::align_corners}) {
      forms.push_back(form([=](SampleBuilder& s) { return resize(s, sampling, mode); },
                           "mode, coordinate_transformation_mode, align_corners, half_pixel_centers", {factors}));
    }
  }
}

void add_reductions(Forms& forms) {
  constexpr std::string_view kAxes = "reduced_axes, axes, axis";
  const ProbedSetting reduced{"reduced_sizes.0", &Settings::height, kLongestAxis};
  for (const ReduceFn fn : {ReduceFn::mean, ReduceFn::sum, ReduceFn::max, ReduceFn::min}) {
    forms.push_back(
        one_input(Reduce{fn, {1, 2}}, kAxes,
                  fn == ReduceFn::mean ? std::vector{batch_setting(), reduced} : std::vector<ProbedSetting>{}));
    forms.push_back(one_input(Reduce{fn, {3}}, kAxes));
  }
  forms.push_back(one_input(Reduce{ReduceFn::mean, {2, 3}}, kAxes));
  forms.push_back(one_input(Reduce{ReduceFn::prod, {3}}));
  forms.push_back(one_input(CumSum{3}));
  for (const bool largest : {true, false}) {
    const auto along = [largest](int axis) {
      return [=](SampleBuilder& s) {
        const Value indices = s.add(ArgReduce{axis, largest, s.format().size_dtype}, s.tensor());
        return s.format().probing->arg_reduce_keeps_axis ? indices : s.squeeze(indices, {axis});
      };
    };
    forms.push_back(form(along(3), kAxes, {depth_setting()}));
    forms.push_back(form(along(1), kAxes));
  }
  forms.push_back(ranged(Softmax{3}, 0, 1, {depth_setting(), batch_setting()}));
  forms.push_back(ranged(Softmax{3, true}, -255.0 / 16, 1.0 / 16));
  forms.push_back(ranged(Normalize{{3}, 1e-12F, Norm::l2}, -1, 1));
  forms.push_back(one_input(Normalize{{3}}));
  forms.push_back(
      form([](SampleBuilder& s) { return s.add_all(TopK{3, 2, true, s.format().size_dtype}, {s.tensor()}); }));
}

Form padding(int axis, PadMode mode, double value, std::string_view marks) {
  return form(
      [=](SampleBuilder& s) {
        const Value x = s.tensor();
        Shape amounts(x.rank(), 0);
        amounts.end()[axis] = 1;
        return s.pad(x, amounts, amounts, mode, value);
      },
      marks);
}

Form stepping(int axis, int64_t step, std::string_view marks) {
  return form([=](SampleBuilder& s) { return s.slice(s.tensor({1, 4, 4, 4}), axis, Range{step > 0 ? 0 : 2, 2, step}); },
              marks);
}

void add_movement(Forms& forms) {
  forms.push_back(representative(form([](SampleBuilder& s) {
    const Value x = s.tensor();
    Shape swapped = x.shape();
    std::swap(swapped.end()[-1], swapped.end()[-2]);
    if (swapped == x.shape()) swapped.erase(swapped.begin());
    return s.reshape(x, swapped);
  })));
  for (const int axis : {-1, -2, -3, -4}) {
    forms.push_back(form([axis](SampleBuilder& s) { return s.concat({s.tensor(), s.tensor()}, axis); }, "axis"));
  }
  for (const Ints& order : {Ints{0, 2, 1, 3}, {0, 1, 3, 2}, {0, 3, 1, 2}, {0, 2, 3, 1}, {0, 3, 2, 1}}) {
    forms.push_back(one_input(Transpose{Perm(order)}, "perm"));
  }
  forms.push_back(form([](SampleBuilder& s) { return s.slice(s.tensor(), -1, 1, 2); }));
  forms.push_back(stepping(1, 2, "strides.-3+, steps+, axes"));
  forms.push_back(stepping(2, 2, "strides.-2+, steps+, axes"));
  forms.push_back(stepping(3, 2, "strides.-1+, steps+, axes"));
  forms.push_back(stepping(2, -1, "strides, steps"));
  forms.push_back(form([](SampleBuilder& s) { return s.reverse(s.tensor(), -2); }, "strides, steps"));
  forms.push_back(padding(-2, PadMode::constant, 0, "paddings.-3+"));
  forms.push_back(padding(-1, PadMode::constant, 0, "paddings.-1+"));
  forms.push_back(padding(-4, PadMode::constant, 0, "paddings.-7+"));
  forms.push_back(padding(-2, PadMode::constant, 1, "input_count"));
  forms.push_back(padding(-2, PadMode::reflect, 0, "mode, pad_mode"));
  forms.push_back(one_input(Tile{{1, 2, 1, 1}}));
  forms.push_back(one_input(Broadcast{{2, 2, 2, 4}}));
  for (const int axis : {0, 1}) {
    const auto gather = [axis](SampleBuilder& s) {
      const Value table = s.tensor({4, 4});
      return s.gather(table, s.plain(DType::int32, {2}), axis);
    };
    forms.push_back(form(gather, "axis"));
  }
  forms.push_back(form(
      [](SampleBuilder& s) { return s.add(GatherND{}, Values{s.tensor(), s.plain(s.format().size_dtype, {2, 2})}); }));
  forms.push_back(form(
      [](SampleBuilder& s) { return s.add(DepthToSpace{.channels_last = s.format().channels_last}, s.image(2, 2)); }));
  forms.push_back(form(
      [](SampleBuilder& s) { return s.add(SpaceToDepth{.channels_last = s.format().channels_last}, s.image(2, 2)); }));
}

}  // namespace

std::vector<Form> all_forms(const Format& format) {
  Forms forms;
  for (const auto add : {add_elementwise, add_layers, add_reductions, add_movement}) add(forms);
  add_native_forms(forms, format);
  return forms;
}

std::vector<ProbedSetting> shared_settings() {
  return {{"input.rank", &Settings::rank, 6},
          batch_setting(),
          {"input.height", &Settings::height, kLongestAxis},
          {"input.width", &Settings::width, kLongestAxis},
          depth_setting()};
}

}  // namespace opfit::probing

#include "target/geometry.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/tflite/tflite.h"

namespace opfit {
namespace {

// Sizes come from the file, so they are multiplied as doubles, which cannot overflow.
using Sizes = std::vector<double>;

double product_of(const Sizes& sizes) { return std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies<>()); }

// Empty for a scalar, and where a size other than the first is dynamic.
Sizes sizes_of(Value x) {
  Sizes sizes;
  for (int axis = 0; x && axis < x.rank(); ++axis) {
    if (axis > 0 && !x.dim(axis).is_known()) return {};
    sizes.push_back(x.dim(axis).is_known() ? static_cast<double>(x.dim(axis).value()) : 1);
  }
  return sizes;
}

Value operand(const Node& n, std::string_view name) {
  const Strings names = operand_names(n.dialect, n.type);
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return n.optional_input(found - names.begin());
  return name == "input" ? n.optional_input(0) : Value();
}

Ints constant_operand(const Node& n, std::string_view name) {
  const Value x = operand(n, name);
  return x && x.is_constant() && is_integer(x.dtype()) ? x.constant().ints() : Ints{};
}

// One spatial axis of a layer on NHWC images.
struct Sweep {
  double input, output, kernel, stride, dilation;
};

std::vector<Sweep> sweeps_of(const Node& n) {
  if (n.dialect != tflite::kDialect || n.outputs.empty()) return {};
  const Sizes input = sizes_of(operand(n, "input"));
  const Sizes output = sizes_of(n.outputs[0]);
  const Sizes filter = sizes_of(operand(n, "filter"));
  if (input.size() != 4 || output.size() != 4) return {};
  const auto sweep = [&](int axis, const char* kernel, const char* stride, const char* dilation) {
    const Attributes& options = n.attributes;
    return Sweep{input[axis], output[axis], filter.size() == 4 ? filter[axis] : options.number(kernel, 1),
                 options.number(stride, 1), options.number(dilation, 1)};
  };
  return {sweep(1, "filter_height", "stride_h", "dilation_h_factor"),
          sweep(2, "filter_width", "stride_w", "dilation_w_factor")};
}

Data padded(const Node& n) {
  const std::vector<Sweep> sweeps = sweeps_of(n);
  if (sweeps.empty()) return {};
  const auto overhangs = [](const Sweep& s) {
    return (s.output - 1) * s.stride + (s.kernel - 1) * s.dilation >= s.input;
  };
  return {std::any_of(sweeps.begin(), sweeps.end(), overhangs) ? 1.0 : 0.0};
}

Data window_area(const Node& n) {
  const std::vector<Sweep> sweeps = sweeps_of(n);
  return sweeps.empty() ? Data{} : Data{sweeps[0].kernel * sweeps[1].kernel};
}

// How far a transposed convolution's output is from the size that its stride and padding imply.
Data output_surplus(const Node& n) {
  Data surplus;
  for (const Sweep& s : sweeps_of(n)) {
    const double overhang = n.attributes.text("padding", "") == "VALID" ? std::max(s.kernel - s.stride, 0.0) : 0;
    surplus.emplace_back(s.output - s.input * s.stride - overhang);
  }
  return surplus;
}

template <int Axis>
Data resize_factor(const Node& n) {
  const std::vector<Sweep> sweeps = sweeps_of(n);
  if (sweeps.empty()) return {};
  const Sweep& s = sweeps[Axis];
  const double corner = n.attributes.flag("align_corners") && s.input > 1 && s.output > 1 ? 1 : 0;
  return {(s.output - corner) / (s.input - corner)};
}

// Counted from the end, in order: the innermost is -1.
Ints reduced_axes(const Node& n) {
  const Value x = operand(n, "input");
  Ints axes = constant_operand(n, operand(n, "axes") ? "axes" : "axis");
  if (!x) return {};
  for (int64_t& axis : axes) axis -= axis >= 0 ? x.rank() : 0;
  std::erase_if(axes, [&](int64_t axis) { return axis < -x.rank() || axis >= 0; });
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

Sizes reduced_sizes(const Node& n) {
  const Sizes input = sizes_of(operand(n, "input"));
  Sizes sizes;
  for (const int64_t axis : input.empty() ? Ints{} : reduced_axes(n)) sizes.push_back(input.end()[axis]);
  return sizes;
}

Data moved_axes(const Node& n) {
  const Ints perm = constant_operand(n, "perm");
  Data moved;
  for (int64_t i = 0, rank = std::ssize(perm); i < rank; ++i) {
    if (perm[i] != i && perm[i] != i - rank) moved.emplace_back(i - rank);
  }
  return moved;
}

bool is_depthwise(const Node& n) { return n.type == "DEPTHWISE_CONV_2D"; }

Data fan_in(const Node& n) {
  const Sizes filter = sizes_of(operand(n, "filter"));
  if (n.dialect != tflite::kDialect || filter.empty() || product_of(filter) == 0) return {};
  return {product_of(filter) / (is_depthwise(n) ? filter.back() : filter.front())};
}

// The largest sum of one output channel's absolute weights, in steps.
Data weight_sum(const Node& n) {
  const Data taps = fan_in(n);
  if (taps.empty() || !operand(n, "filter").is_quantized()) return {};
  const Ints weights = constant_operand(n, "filter");
  if (weights.empty()) return {};
  const Ints& zeros = operand(n, "filter").quantization().zero_points;
  const auto each = static_cast<size_t>(taps[0].number);
  Sizes sums(weights.size() / each);
  for (size_t i = 0; i < weights.size(); ++i) {
    const size_t channel = is_depthwise(n) ? i % sums.size() : i / each;
    sums[channel] += std::abs(static_cast<double>(weights[i]) - static_cast<double>(zeros[channel % zeros.size()]));
  }
  return {*std::max_element(sums.begin(), sums.end())};
}

// TensorFlow writes a dilated convolution as SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND.
Data around_conv(const Node& n) {
  const auto user = [](const Node* of) { return of && of->outputs.size() == 1 ? of->outputs[0].only_user() : nullptr; };
  const auto maker = [](const Node* of) { return of && of->optional_input(0) ? of->inputs[0].producer() : nullptr; };
  const Node* conv = n.type == "SPACE_TO_BATCH_ND" ? user(&n) : maker(&n);
  const bool is_so = conv && (conv->type == "CONV_2D" || is_depthwise(*conv)) && maker(conv) && user(conv) &&
                     maker(conv)->type == "SPACE_TO_BATCH_ND" && user(conv)->type == "BATCH_TO_SPACE_ND";
  return {is_so ? 1.0 : 0.0};
}

// While a model is being fitted, what comes before a layer is still in core ops.
Data after_a_pad(const Node& n) {
  const Value x = operand(n, "input");
  const std::string_view maker = x && x.producer() ? x.producer()->op_name() : "";
  return {maker == "PAD" || maker == "Pad" ? 1.0 : 0.0};
}

Data area(Value x) {
  Sizes sizes = sizes_of(x);
  if (sizes.empty()) return {};
  sizes.insert(sizes.begin(), 2, 1);
  return {sizes.end()[-3] * sizes.end()[-2]};
}

// The most elements that are left when two axes are taken away.
Data largest_section(Value x) {
  Sizes sizes = sizes_of(x);
  if (sizes.size() < 2) return {};
  std::sort(sizes.begin(), sizes.end());
  return {product_of({sizes.begin() + 2, sizes.end()})};
}

template <class List>
Data listed(const List& values) {
  return {values.begin(), values.end()};
}

}  // namespace

std::vector<Fact<const Node&>> with_geometry(std::vector<Fact<const Node&>> facts) {
  using enum FactForm;
  facts.insert(facts.end(),
               {
                   {"padded", flag, padded},
                   {"window_area", single, window_area},
                   {"output_surplus", list, output_surplus},
                   {"resize_h", single, resize_factor<0>},
                   {"resize_w", single, resize_factor<1>},
                   {"reduced_axes", list, [](const Node& n) { return listed(reduced_axes(n)); }},
                   {"reduced_sizes", list, [](const Node& n) { return listed(reduced_sizes(n)); }},
                   {"reduced_elements", single, [](const Node& n) { return Data{product_of(reduced_sizes(n))}; }},
                   {"moved_axes", list, moved_axes},
                   {"fan_in", single, fan_in},
                   {"weight_sum", single, weight_sum},
                   {"around_a_convolution", flag, around_conv},
                   {"after_a_pad", flag, after_a_pad},
               });
  return facts;
}

std::vector<Fact<Value>> with_geometry(std::vector<Fact<Value>> facts) {
  using enum FactForm;
  facts.insert(facts.end(), {
                                {"area", single, area},
                                {"largest_section", single, largest_section},
                                {"static_beyond_the_batch", flag,
                                 [](Value x) { return Data{x.rank() == 0 || !sizes_of(x).empty() ? 1.0 : 0.0}; }},
                            });
  return facts;
}

}  // namespace opfit

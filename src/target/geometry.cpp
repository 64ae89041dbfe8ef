#include "target/geometry.h"

#include <algorithm>
#include <numeric>

#include "formats/op_schemas.h"

namespace opfit {
namespace {

using Sizes = std::vector<double>;

double product_of(const Sizes& sizes) { return std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies<>()); }

template <class List>
Data listed(const List& values) {
  return {values.begin(), values.end()};
}

Value operand(const Node& n, std::string_view name) { return schema_of(n.dialect).operand(n, name); }

Ints constant_integers(Value x) { return x && x.is_constant() && is_integer(x.dtype()) ? x.constant().ints() : Ints{}; }

// The role of each axis of `x`, an input or output of the layer: N, C, H or W.
std::string roles_of(const Aspect& layer, Value x) {
  if (layer.naming == AxisNaming::from_end) return axis_roles(kChannelsLast, x.rank());
  const Node& n = *layer.node;
  const OpSchema& schema = schema_of(n.dialect);
  const OpSpec& op = schema.op(n.type);
  if (!op.filter_layout.empty() && x == operand(n, "filter")) return axis_roles(op.filter_layout, x.rank());
  if (!op.layout.empty()) return axis_roles(op.layout, x.rank());

  int rank = x.rank();
  if (op.kind == OpKind::broadcasting) {
    for (const Value input : n.inputs) rank = std::max(rank, input ? input.rank() : 0);
  }
  // Below rank 4 a tensor is taken for a sequence or a matrix, whose features come last in every format.
  return axis_roles(rank >= 4 ? schema.image_layout : kChannelsLast, rank).substr(rank - x.rank());
}

// The product of the sizes that have this role, so 1 if the tensor has no such axis.
template <char Role>
Data size_with_role(const Aspect& tensor) {
  const Value x = tensor.tensor;
  if (!x.type().ranked) return {};
  const std::string roles = roles_of(tensor, x);
  Shape sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (roles[axis] == Role) sizes.push_back(x.dim(axis));
  }
  const Dim size = product(sizes);
  return size.is_known() ? Data{size.value()} : Data{};
}

// Height and width. Empty for a scalar, and where a size other than the first is dynamic.
Sizes image_sizes(const Aspect& layer, Value x) {
  const Sizes sizes = fixed_sizes(x);
  if (sizes.empty()) return {};
  const std::string roles = roles_of(layer, x);
  const auto size = [&](char role) { return roles.find(role) == std::string::npos ? 1 : sizes[roles.find(role)]; };
  return {size('H'), size('W')};
}

Data area(const Aspect& tensor) {
  const Sizes sizes = image_sizes(tensor, tensor.tensor);
  return sizes.empty() ? Data{} : Data{product_of(sizes)};
}

// The product of all sizes but the two smallest.
Data largest_section(const Aspect& tensor) {
  Sizes sizes = fixed_sizes(tensor.tensor);
  if (sizes.size() < 2) return {};
  std::sort(sizes.begin(), sizes.end());
  return {product_of({sizes.begin() + 2, sizes.end()})};
}

Data is_static_beyond_batch(const Aspect& tensor) {
  return {tensor.tensor.rank() == 0 || !fixed_sizes(tensor.tensor).empty() ? 1.0 : 0.0};
}

enum Axis : uint8_t { kHeight, kWidth };

// One spatial axis of a layer's window.
struct WindowAxis {
  double kernel, stride, dilation, pad_before;
};

WindowAxis window_along(const Aspect& layer, Axis axis) {
  const Node& n = *layer.node;
  const WindowAttributes window = schema_of(n.dialect).window(n);
  const auto pick = [&](const Ints& numbers, double fallback) {
    const size_t from_end = axis == kHeight ? 2 : 1;
    return numbers.size() < from_end ? fallback : static_cast<double>(numbers[numbers.size() - from_end]);
  };
  const Value filter = operand(n, "filter");
  const Sizes kernel = filter && filter.rank() > 2 ? image_sizes(layer, filter) : Sizes{};
  return {kernel.empty() ? pick(window.kernel, 1) : kernel[axis], pick(window.strides, 1), pick(window.dilations, 1),
          pick(window.pads_before, 0)};
}

template <double WindowAxis::* Setting, Axis Along>
Data window_setting(const Aspect& layer) {
  const Node& n = *layer.node;
  if (schema_of(n.dialect).op(n.type).kind != OpKind::window) return {};
  const Value filter = operand(n, "filter");
  if (Setting == &WindowAxis::kernel && filter && fixed_sizes(filter).empty()) return {};
  return {window_along(layer, Along).*Setting};
}

// A window with the sizes of the image that it slides over, and of the result.
struct Sweep {
  double input, output;
  WindowAxis window;
};

// For height and width. Empty unless the layer takes and gives rank 4, with fixed sizes beyond the batch.
std::vector<Sweep> sweeps_of(const Aspect& layer) {
  const Node& n = *layer.node;
  const Value x = operand(n, "input");
  if (n.outputs.empty() || fixed_sizes(x).size() != 4 || fixed_sizes(n.outputs[0]).size() != 4) return {};
  const Sizes input = image_sizes(layer, x);
  const Sizes output = image_sizes(layer, n.outputs[0]);
  return {{input[kHeight], output[kHeight], window_along(layer, kHeight)},
          {input[kWidth], output[kWidth], window_along(layer, kWidth)}};
}

Data is_padded(const Aspect& layer) {
  const std::vector<Sweep> sweeps = sweeps_of(layer);
  if (sweeps.empty()) return {};
  const auto overhangs = [](const Sweep& s) {
    const WindowAxis& w = s.window;
    return w.pad_before > 0 || (s.output - 1) * w.stride + (w.kernel - 1) * w.dilation >= s.input;
  };
  return {std::ranges::any_of(sweeps, overhangs) ? 1.0 : 0.0};
}

Data window_area(const Aspect& layer) {
  const std::vector<Sweep> sweeps = sweeps_of(layer);
  return sweeps.empty() ? Data{} : Data{sweeps[kHeight].window.kernel * sweeps[kWidth].window.kernel};
}

template <Axis Along>
Data resize_factor(const Aspect& layer) {
  const std::vector<Sweep> sweeps = sweeps_of(layer);
  if (sweeps.empty()) return {};
  const Sweep& s = sweeps[Along];
  const bool aligns_corners = schema_of(layer.node->dialect).aligns_corners(*layer.node);
  const double corner = aligns_corners && s.input > 1 && s.output > 1 ? 1 : 0;
  return {(s.output - corner) / (s.input - corner)};
}

// Empty if the layer is no transpose.
Ints permutation_of(const Node& n) {
  if (schema_of(n.dialect).op(n.type).kind != OpKind::transpose) return {};
  Ints perm = n.optional_input(1) ? constant_integers(n.input(1)) : integers_or_none(n, "perm");
  if (perm.empty() && !n.optional_input(1) && n.optional_input(0)) {  // the default reverses the axes
    for (int axis = n.input(0).rank(); axis > 0; --axis) perm.push_back(axis - 1);
  }
  return perm;
}

// Counted from the end, so the innermost is -1.
Data moved_axes(const Aspect& layer) {
  const Ints perm = permutation_of(*layer.node);
  Data moved;
  for (int64_t i = 0, rank = std::ssize(perm); i < rank; ++i) {
    if (perm[i] != i && perm[i] != i - rank) moved.emplace_back(i - rank);
  }
  return moved;
}

// A transpose's rank without the axes of size 1, and with axes that stay neighbours counted as one.
Data merged_rank(const Aspect& layer) {
  Ints order = permutation_of(*layer.node);
  const Sizes sizes = fixed_sizes(layer.node->optional_input(0));
  if (order.empty() || sizes.size() != order.size()) return {};
  std::erase_if(order, [&](int64_t axis) { return axis < 0 || axis >= std::ssize(sizes) || sizes[axis] == 1; });
  const auto place = [&](int64_t axis) {
    return std::ranges::count_if(order, [=](int64_t each) { return each < axis; });
  };
  int64_t runs = 0;
  for (size_t i = 0; i < order.size(); ++i) runs += i == 0 || place(order[i]) != place(order[i - 1]) + 1 ? 1 : 0;
  return {runs};
}

// The number of weights of one output channel.
Data fan_in(const Aspect& layer) {
  const Node& n = *layer.node;
  const Sizes filter = fixed_sizes(operand(n, "filter"));
  if (filter.empty() || product_of(filter) == 0) return {};
  const double channels = schema_of(n.dialect).output_channels(n, filter);
  return channels > 0 ? Data{product_of(filter) / channels} : Data{};
}

// Counted from the end, so the innermost is -1, and sorted.
Ints reduced_axes(const Node& n) {
  const Value x = operand(n, "input");
  Ints axes = constant_integers(operand(n, operand(n, "axes") ? "axes" : "axis"));
  if (!x) return {};
  if (axes.empty()) axes = n.attributes.integers("axes", n.attributes.integers("axis", {}));
  for (int64_t& axis : axes) axis -= axis >= 0 ? x.rank() : 0;
  std::erase_if(axes, [&](int64_t axis) { return axis < -x.rank() || axis >= 0; });
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

Sizes reduced_sizes(const Node& n) {
  const Sizes input = fixed_sizes(operand(n, "input"));
  Sizes sizes;
  for (const int64_t axis : input.empty() ? Ints{} : reduced_axes(n)) sizes.push_back(input.end()[axis]);
  return sizes;
}

using enum FormatFact::Form;

}  // namespace

const std::vector<Fact>& size_facts() {
  static const std::vector<Fact> facts{
      {"batch", single, size_with_role<'N'>},
      {"height", single, size_with_role<'H'>},
      {"width", single, size_with_role<'W'>},
      {"depth", single, size_with_role<'C'>},
      {"area", single, area},
      {"largest_section", single, largest_section},
      {"static_beyond_the_batch", flag, is_static_beyond_batch},
  };
  return facts;
}

const std::vector<Fact>& reduction_facts() {
  static const std::vector<Fact> facts{
      {"reduced_axes", list, [](const Aspect& layer) { return listed(reduced_axes(*layer.node)); }},
      {"reduced_sizes", list, [](const Aspect& layer) { return listed(reduced_sizes(*layer.node)); }},
      {"reduced_elements", single, [](const Aspect& layer) { return Data{product_of(reduced_sizes(*layer.node))}; }},
  };
  return facts;
}

const std::vector<Fact>& spatial_facts() {
  static const std::vector<Fact> facts{
      {"padded", flag, is_padded},
      {"window_area", single, window_area},
      {"resize_h", single, resize_factor<kHeight>},
      {"resize_w", single, resize_factor<kWidth>},
      {"moved_axes", list, moved_axes},
      {"merged_rank", single, merged_rank},
      {"fan_in", single, fan_in},
  };
  return facts;
}

const std::vector<Fact>& window_facts() {
  static const std::vector<Fact> facts{
      {"kernel_h", single, window_setting<&WindowAxis::kernel, kHeight>},
      {"kernel_w", single, window_setting<&WindowAxis::kernel, kWidth>},
      {"stride_h", single, window_setting<&WindowAxis::stride, kHeight>},
      {"stride_w", single, window_setting<&WindowAxis::stride, kWidth>},
      {"dilation_h", single, window_setting<&WindowAxis::dilation, kHeight>},
      {"dilation_w", single, window_setting<&WindowAxis::dilation, kWidth>},
  };
  return facts;
}

}  // namespace opfit

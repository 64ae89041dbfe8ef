#include "formats/onnx/import/operands.h"

#include <algorithm>

#include "formats/onnx/elements.h"

namespace opfit::onnx::importing {

void require_rank(Value x, int rank) {
  require(x.rank() == rank, "{}: it takes rank {}, and is given {}", kInvalid, rank, x.type());
}

void require_least_rank(Value x, int rank) {
  require(x.rank() >= rank, "{}: it takes rank {} or more, and is given {}", kInvalid, rank, x.type());
}

bool wants_output(const Node& n, size_t index) {
  return index < n.outputs.size() && n.outputs[index] &&
         (n.outputs[index].is_used() || !n.outputs[index].name().empty());
}

Outcome outputs_of(const Node& n, Values values) {
  require(n.outputs.size() <= values.size(), "it has {} outputs; at most {} can be converted", n.outputs.size(),
          values.size());
  values.resize(n.outputs.size());
  return values;
}

DType element_dtype(int64_t onnx_type) {
  const DType dtype = dtype_of_element(onnx_type);
  require(is_computable(dtype), "the element type is {}; allowed are booleans, integers from 8 bits and floats from 16",
          element_name(onnx_type));
  return dtype;
}

Ints fixed_ints(Value x, std::string_view what) {
  require(x.is_constant(), "{} must be constant, not computed at run time", what);
  return x.constant().ints();
}

int64_t fixed_int(Value x, std::string_view what) {
  const Ints values = fixed_ints(x, what);
  require(values.size() == 1, "{} must be one number, not {}", what, values.size());
  return values[0];
}

double fixed_number(Value x, std::string_view what) {
  const std::optional<Tensor> values = known_values(x);
  require(values.has_value(), "{} must be constant, not computed at run time", what);
  return values->item();
}

std::optional<Ints> listed(const Node& n, std::string_view attribute, size_t input) {
  if (n.attributes.has(attribute)) return n.attributes.integers(attribute);
  if (const Value list = n.optional_input(input)) {
    return list.type().count() == 0 ? Ints() : fixed_ints(list, attribute);
  }
  return std::nullopt;
}

int axis_attribute(const Node& n, int64_t fallback) {
  return resolve_axis(n.attributes.integer("axis", fallback), n.input(0).rank());
}

size_t choice(const Node& n, std::string_view attribute, std::initializer_list<std::string_view> choices) {
  const std::string text = n.attributes.text(attribute, *choices.begin());
  const auto* found = std::find(choices.begin(), choices.end(), text);
  if (found == choices.end()) {
    decline("{} is \"{}\"; allowed are {}", attribute, text, join(Strings(choices.begin(), choices.end()), ", "));
  }
  return found - choices.begin();
}

Values concatenated_parts(Value vector) {
  return vector.rank() == 1 && vector.made_by<Concat>() ? vector.producer()->inputs : Values{vector};
}

Shape sizes_in(Builder& b, Value vector) {
  Shape sizes;
  for (const Value part : concatenated_parts(vector)) sizes = joined(std::move(sizes), b.to_dims(part, true));
  return sizes;
}

Shape part_of(const Shape& shape, int first, int end) {
  require(0 <= first && first <= end && end <= std::ssize(shape), "the shape {} has too few axes", shape);
  return {shape.begin() + first, shape.begin() + end};
}

Value plus_bias(Builder& b, Value x, Value bias) { return bias ? b.plus(x, bias) : x; }

Ints kernel_of(const Node& n, Value weights) {
  const Shape sizes = spatial_part(weights.shape(), false);
  const Ints kernel = is_known(sizes) ? to_ints(sizes) : n.attributes.integers("kernel_shape");
  require(n.attributes.integers("kernel_shape", kernel) == kernel, "kernel_shape does not fit the weights, {}",
          weights.type());
  return kernel;
}

Window explicit_window(const Node& n, int spatial_rank) {
  const auto list = [&](std::string_view name, size_t length, int64_t least) {
    Ints values = n.attributes.integers(name, {});
    if (values.empty()) values.assign(length, least);
    require(values.size() == length, "{}: {} has {} entries, not {}", kInvalid, name, values.size(), length);
    for (const int64_t value : values) {
      require(value >= least && value <= highest(DType::int32), "{} holds {}, which is out of range", name, value);
    }
    return values;
  };
  const Shape pads = to_shape(list("pads", size_t{2} * spatial_rank, 0));
  return {list("strides", spatial_rank, 1), list("dilations", spatial_rank, 1), part_of(pads, 0, spatial_rank),
          part_of(pads, spatial_rank, 2 * spatial_rank)};
}

Window window_of(const Node& n, const Shape& sizes, const Ints& kernel) {
  require(sizes.size() == kernel.size(), "{}: the kernel has {} axes, and the input {}", kInvalid, kernel.size(),
          sizes.size());
  for (const int64_t size : kernel) require(size > 0 && size <= highest(DType::int32), "the kernel is {}", kernel);
  const Window window = explicit_window(n, static_cast<int>(kernel.size()));
  switch (choice(n, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""})) {
    case 1:
      return window.unpadded();
    case 2:
      return window.same(sizes, kernel);
    case 3:
      return window.same(sizes, kernel, true);
    default:
      return window;
  }
}

}  // namespace opfit::onnx::importing

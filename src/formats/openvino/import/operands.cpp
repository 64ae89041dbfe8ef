#include <algorithm>

#include "formats/openvino/import/converters.h"

namespace opfit::openvino {

size_t choice(const Node& n, std::string_view attribute, std::initializer_list<std::string_view> choices) {
  const std::string given = n.attributes.text(attribute, *choices.begin());
  const auto* found =
      std::find_if(choices.begin(), choices.end(), [&](std::string_view each) { return same_letters(each, given); });
  require(found != choices.end(), "{} is {}; opfit supports {}", attribute, given,
          join(Strings(choices.begin(), choices.end()), ", "));
  return found - choices.begin();
}

DType dtype_attribute(const Node& n, std::string_view attribute, std::string_view fallback) {
  const std::string name = n.attributes.text(attribute, fallback);
  const DType dtype = dtype_of_element(name);
  require(is_computable(dtype), "{} is {}, which opfit cannot compute in", attribute, name);
  return dtype;
}

Ints fixed_ints(Value x) { return x.constant().ints(); }

int64_t fixed_int(Value x) {
  const Ints values = fixed_ints(x);
  require(values.size() == 1, "a single value is needed, but there is {}", x.type());
  return values[0];
}

double fixed_number(Value x) {
  const std::optional<double> number = known_scalar(x);
  return number ? *number : x.constant().item();
}

int axis_input(const Node& n, size_t index) { return resolve_axis(fixed_int(n.input(index)), n.input(0).rank()); }

Ints axes_input(const Node& n, size_t index) { return sorted_axes(fixed_ints(n.input(index)), n.input(0).rank()); }

Value as_indices(Builder& b, Value x) { return x.dtype() == DType::int32 ? x : b.cast(x, DType::int64); }

void require_rank(Value x, int least, int most) {
  require(x.rank() >= least && x.rank() <= most, "an input has rank {}, not {}", x.rank(),
          least == most ? std::to_string(least) : fmt::format("{} to {}", least, most));
}

Shape replaced(Shape shape, int axis, const Shape& sizes) {
  const int position = resolve_axis(axis, static_cast<int>(shape.size()));
  shape.insert(shape.erase(shape.begin() + position), sizes.begin(), sizes.end());
  return shape;
}

}  // namespace opfit::openvino

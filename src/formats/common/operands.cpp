#include "formats/common/operands.h"

#include <algorithm>

namespace opfit {

Value given_input(const Node& n, size_t index) {
  const Value input = n.optional_input(index);
  return input && input.type().count() != 0 ? input : Value();
}

int64_t positive_attribute(const Node& n, std::string_view name, std::optional<int64_t> fallback) {
  const int64_t value = fallback ? n.attributes.integer(name, *fallback) : n.attributes.integer(name);
  require(value > 0 && value <= highest(DType::int32), "{} is {}; it must be a positive 32-bit number", name, value);
  return value;
}

bool may_be_negative(Value indices) {
  if (!indices.is_constant()) return true;
  const Ints values = indices.constant().ints();
  return std::any_of(values.begin(), values.end(), [](int64_t index) { return index < 0; });
}

bool holds_only(Value integers, Dim size) {
  while (integers.made_by<Broadcast>() || integers.made_by<Cast>() || integers.made_by<Reshape>() ||
         integers.made_by<Tile>()) {
    integers = integers.producer()->input(0);
  }
  if (const std::optional<double> number = known_scalar(integers)) {
    return size.is_known() && static_cast<double>(size.value()) == *number;
  }
  const std::optional<Shape> sizes = known_dims(integers);
  return sizes && *sizes == Shape(sizes->size(), size);
}

}  // namespace opfit

#include "data/input.h"

#include <algorithm>

#include "support/error.h"

namespace opfit {
namespace {

bool suits(const Ints& shape, const Shape& wanted) {
  return std::equal(shape.begin(), shape.end(), wanted.begin(), wanted.end(), may_equal);
}

bool have_same_values(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(a.cast(DType::float64).values<double>(), b.cast(DType::float64).values<double>());
}

std::string layout_hint(const Ints& shape, const Type& type) {
  const int rank = type.rank();
  if (rank < 3 || std::ssize(shape) != rank) return "";
  if (suits(Perm::to_channels_last(rank).apply(shape), type.shape)) return "; move its channels last";
  return suits(Perm::to_channels_first(rank).apply(shape), type.shape) ? "; move its channels first" : "";
}

}  // namespace

Ints without_ones(Ints shape) {
  std::erase(shape, 1);
  return shape;
}

Ints smallest_shape(const Type& type) {
  Ints shape;
  for (const Dim size : type.shape) shape.push_back(size.is_known() ? size.value() : 1);
  return shape;
}

std::optional<Ints> shape_as_input(const Ints& shape, const Type& type) {
  if (!type.ranked || suits(shape, type.shape)) return shape;
  if (shape.size() > 1 && shape.size() < type.shape.size()) {
    Ints padded(type.shape.size() - shape.size(), 1);
    padded.insert(padded.end(), shape.begin(), shape.end());
    if (suits(padded, type.shape)) return padded;
  }

  Ints result = smallest_shape(type);
  const bool is_flat = without_ones(shape).size() <= 1;
  if (!is_flat) return without_ones(shape) == without_ones(result) ? std::optional(result) : std::nullopt;

  // A flat list sets the one dynamic size that is not the batch.
  const int64_t count = element_count(shape);
  const int64_t fixed = element_count(result);
  if (count == fixed) return result;
  Ints dynamic;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (!type.shape[axis].is_known()) dynamic.push_back(axis);
  }
  if (dynamic.size() == 2 && dynamic[0] == 0) dynamic.erase(dynamic.begin());
  if (dynamic.size() != 1 || fixed == 0 || count % fixed != 0) return std::nullopt;
  result[dynamic[0]] = count / fixed;
  return result;
}

Tensor as_input(const Tensor& array, const InputSpec& input, const std::string& origin) {
  const Type& type = input.type;
  const std::optional<Ints> shape = shape_as_input(array.shape(), type);
  if (!shape) {
    bad_input("{} has the shape {}, but the input \"{}\" is {}{}", origin, array.shape(), input.name, type,
              layout_hint(array.shape(), type));
  }
  if (type.dtype == DType::unknown) return array.reshaped(*shape);
  if (!is_computable(type.dtype)) decline("the input \"{}\" is {}, which opfit cannot feed", input.name, type);

  const Tensor given = array.reshaped(*shape);
  if (type.is_quantized() && is_float(given.dtype())) return given.converted(type.encoding());
  const Tensor stored = given.cast(type.dtype);
  if (!is_float(type.dtype) && given.dtype() != type.dtype && !have_same_values(stored, given)) {
    bad_input("{} holds values that are not {}, which the input \"{}\" takes", origin, type.dtype, input.name);
  }
  return stored.with_quantization(type.quantization);
}

}  // namespace opfit

#include "formats/torch/tensor_meta.h"

#include <limits>

#include "support/error.h"
#include "support/limits.h"

namespace opfit::torch {
namespace {

std::optional<int64_t> example_value(const Json& size) {
  if (size.contains("as_int")) return integer_of(size.at("as_int"));
  const Json hint = part_at(size, "/as_expr/hint/as_int");
  return hint.is_null() ? std::nullopt : std::optional(integer_of(hint));
}

}  // namespace

const Json& list_at(const Json& object, const char* key) {
  const Json& list = object.at(key);
  require(list.is_array(), "\"{}\" is not a list", key);
  return list;
}

int64_t integer_of(const Json& number) {
  require(number.is_number_integer(), "it has a {} where a whole number belongs", number.type_name());
  return number.get<int64_t>();
}

double number_of(const Json& number) {
  if (number == "Infinity") return std::numeric_limits<double>::infinity();
  if (number == "-Infinity") return -std::numeric_limits<double>::infinity();
  if (number == "NaN") return std::numeric_limits<double>::quiet_NaN();
  return number.get<double>();
}

DType dtype_of_code(int64_t scalar_type) {
  constexpr std::pair<int64_t, DType> kCodes[] = {
      {1, DType::uint8},    {2, DType::int8},      {3, DType::int16},   {4, DType::int32},      {5, DType::int64},
      {6, DType::float16},  {7, DType::float32},   {8, DType::float64}, {10, DType::complex64}, {11, DType::complex128},
      {12, DType::boolean}, {13, DType::bfloat16}, {28, DType::uint16}, {34, DType::uint32},    {35, DType::uint64},
  };
  for (const auto& [code, dtype] : kCodes) {
    if (code == scalar_type) return dtype;
  }
  return DType::opaque;
}

Type type_of(const Json& meta, const SizeFromText& symbolic) {
  Type type{dtype_of_code(integer_of(meta.at("dtype")))};
  const Json& sizes = list_at(meta, "sizes");
  require(std::ssize(sizes) <= limits::kRank, "a tensor has rank {}; at most {} is allowed", sizes.size(),
          limits::kRank);
  for (const Json& size : sizes) {
    const Dim dim = size.contains("as_int") ? Dim(integer_of(size.at("as_int")))
                                            : symbolic(size.at("as_expr").at("expr_str").get<std::string>());
    require(!dim.is_known() || dim.value() >= 0, "a tensor has the size {}", dim);
    type.shape.push_back(dim);
  }
  static_cast<void>(type.count());  // refuses an overflow
  return type;
}

bool is_contiguous(const Json& meta) {
  const Json& sizes = list_at(meta, "sizes");
  Dim expected = 1;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    const std::optional<int64_t> size = example_value(sizes[axis]);
    if (!size || (*size != 1 && example_value(list_at(meta, "strides").at(axis)) != expected.value())) return false;
    expected = expected * *size;
  }
  return true;
}

}  // namespace opfit::torch

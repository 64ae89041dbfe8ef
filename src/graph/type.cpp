#include "graph/type.h"

#include <algorithm>
#include <array>
#include <limits>

#include "graph/perm.h"
#include "support/error.h"

namespace opfit {
namespace {

enum class Family : uint8_t { other, signed_integer, unsigned_integer, floating };

struct DTypeFacts {
  std::string_view name;
  int bits;
  Family family;
};

// In the order of DType.
constexpr std::array<DTypeFacts, 19> kDTypes{{
    {"unknown", 8, Family::other},         {"bool", 8, Family::other},
    {"int8", 8, Family::signed_integer},   {"uint8", 8, Family::unsigned_integer},
    {"int16", 16, Family::signed_integer}, {"uint16", 16, Family::unsigned_integer},
    {"int32", 32, Family::signed_integer}, {"uint32", 32, Family::unsigned_integer},
    {"int64", 64, Family::signed_integer}, {"uint64", 64, Family::unsigned_integer},
    {"float16", 16, Family::floating},     {"bfloat16", 16, Family::floating},
    {"float32", 32, Family::floating},     {"float64", 64, Family::floating},
    {"int4", 4, Family::signed_integer},   {"uint4", 4, Family::unsigned_integer},
    {"complex64", 64, Family::other},      {"complex128", 128, Family::other},
    {"opaque", 8, Family::other},
}};

const DTypeFacts& facts(DType dtype) { return kDTypes[static_cast<size_t>(dtype)]; }

}  // namespace

int byte_size(DType dtype) { return (facts(dtype).bits + 7) / 8; }

int64_t byte_count(DType dtype, int64_t count) {
  return is_four_bit(dtype) ? count - count / 2 : count * byte_size(dtype);
}

bool is_four_bit(DType dtype) { return facts(dtype).bits == 4; }

bool is_float(DType dtype) { return facts(dtype).family == Family::floating; }

bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }

bool is_integer(DType dtype) {
  return facts(dtype).family == Family::signed_integer || facts(dtype).family == Family::unsigned_integer;
}

bool is_signed(DType dtype) { return facts(dtype).family == Family::signed_integer || is_float(dtype); }

bool is_computable(DType dtype) { return dtype >= DType::boolean && dtype <= DType::float64; }

int64_t lowest(DType dtype) { return is_signed(dtype) ? -highest(dtype) - 1 : 0; }

int64_t highest(DType dtype) {
  if (dtype == DType::boolean) return 1;
  const int bits = facts(dtype).bits - (is_signed(dtype) ? 1 : 0);
  return bits >= 63 ? std::numeric_limits<int64_t>::max() : (int64_t{1} << bits) - 1;
}

std::string to_string(DType dtype) { return std::string(facts(dtype).name); }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 1; i < kDTypes.size(); ++i) {
    if (kDTypes[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

Quantization Quantization::per_tensor(float scale, int64_t zero_point) { return {{scale}, {zero_point}}; }

Quantization Quantization::per_axis(std::vector<float> scales, Ints zero_points, int axis) {
  if (zero_points.size() == 1) zero_points.resize(scales.size(), zero_points[0]);
  require(scales.size() == zero_points.size(), "there are {} scales but {} zero points", scales.size(),
          zero_points.size());
  if (scales.size() <= 1) axis = -1;
  return {std::move(scales), std::move(zero_points), axis};
}

float Quantization::scale() const {
  require(scales.size() == 1, "one scale is needed, but there are {}", scales.size());
  return scales[0];
}

int64_t Quantization::zero_point() const {
  require(zero_points.size() == 1, "one zero point is needed, but there are {}", zero_points.size());
  return zero_points[0];
}

bool Quantization::operator==(const Quantization& other) const = default;

bool Encoding::operator==(const Encoding& other) const = default;

bool Type::operator==(const Type& other) const = default;

Type Type::unknown(DType dtype) { return {.dtype = dtype, .ranked = false}; }

Dim Type::dim(int axis) const { return shape[resolve_axis(axis, rank())]; }

Encoding Type::encoding() const { return {dtype, quantization}; }

Type Type::with_shape(Shape new_shape) const { return {dtype, std::move(new_shape), quantization}; }

Type Type::with_dtype(DType new_dtype) const { return {new_dtype, shape, {}, ranked}; }

Type Type::with_encoding(const Encoding& encoding) const {
  return {encoding.dtype, shape, encoding.quantization, ranked};
}

Type Type::dequantized() const { return is_quantized() ? with_dtype(DType::float32) : *this; }

bool agree(const Type& a, const Type& b) {
  return a.dtype == b.dtype && a.quantization == b.quantization &&
         std::equal(a.shape.begin(), a.shape.end(), b.shape.begin(), b.shape.end(), may_equal);
}

std::string to_string(const Quantization& quantization) {
  if (quantization.empty()) return "not quantized";
  if (quantization.is_per_axis()) {
    return fmt::format("{} scales on axis {}", quantization.scales.size(), quantization.axis);
  }
  return fmt::format("scale {}, zero point {}", quantization.scales[0], quantization.zero_points.at(0));
}

std::string to_string(const Encoding& encoding) {
  if (encoding.quantization.empty()) return to_string(encoding.dtype);
  return fmt::format("{} ({})", encoding.dtype, encoding.quantization);
}

std::string to_string(const Type& type) {
  if (!type.ranked) return type.dtype == DType::unknown ? "?" : to_string(type.dtype) + "[...]";
  return to_string(type.dtype) + to_string(type.shape);
}

}  // namespace opfit

#include "formats/onnx/elements.h"

#include <array>

namespace opfit::onnx {
namespace {

struct Element {
  DType dtype;
  std::string_view opaque_name;
};

// Indexed by code.
constexpr std::array<Element, 27> kElements{{
    {DType::unknown},
    {DType::float32},
    {DType::uint8},
    {DType::int8},
    {DType::uint16},
    {DType::int16},
    {DType::int32},
    {DType::int64},
    {DType::opaque, "string"},
    {DType::boolean},
    {DType::float16},
    {DType::float64},
    {DType::uint32},
    {DType::uint64},
    {DType::complex64},
    {DType::complex128},
    {DType::bfloat16},
    {DType::opaque, "float8e4m3fn"},
    {DType::opaque, "float8e4m3fnuz"},
    {DType::opaque, "float8e5m2"},
    {DType::opaque, "float8e5m2fnuz"},
    {DType::uint4},
    {DType::int4},
    {DType::opaque, "float4e2m1"},
    {DType::opaque, "float8e8m0"},
    {DType::opaque, "uint2"},
    {DType::opaque, "int2"},
}};

bool is_listed(int64_t code) { return code >= 0 && code < std::ssize(kElements); }

}  // namespace

DType dtype_of_element(int64_t code) { return is_listed(code) ? kElements[code].dtype : DType::opaque; }

int64_t element_code(DType dtype) {
  for (int64_t code = 0; dtype != DType::opaque && is_listed(code); ++code) {
    if (kElements[code].dtype == dtype) return code;
  }
  return 0;
}

std::string element_name(int64_t code) {
  if (!is_listed(code)) return fmt::format("element type {}", code);
  const Element& element = kElements[code];
  return element.dtype == DType::opaque ? std::string(element.opaque_name) : to_string(element.dtype);
}

}  // namespace opfit::onnx

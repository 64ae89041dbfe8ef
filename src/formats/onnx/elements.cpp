#include "formats/onnx/elements.h"

#include <array>

namespace opfit::onnx {
namespace {

struct Element {
  Kind kind;
  std::string_view opaque_name;
};

// Indexed by code.
constexpr std::array<Element, 27> kElements{{
    {Kind::unknown},
    {Kind::float32},
    {Kind::uint8},
    {Kind::int8},
    {Kind::uint16},
    {Kind::int16},
    {Kind::int32},
    {Kind::int64},
    {Kind::opaque, "string"},
    {Kind::boolean},
    {Kind::float16},
    {Kind::float64},
    {Kind::uint32},
    {Kind::uint64},
    {Kind::complex64},
    {Kind::complex128},
    {Kind::bfloat16},
    {Kind::opaque, "float8e4m3fn"},
    {Kind::opaque, "float8e4m3fnuz"},
    {Kind::opaque, "float8e5m2"},
    {Kind::opaque, "float8e5m2fnuz"},
    {Kind::uint4},
    {Kind::int4},
    {Kind::opaque, "float4e2m1"},
    {Kind::opaque, "float8e8m0"},
    {Kind::opaque, "uint2"},
    {Kind::opaque, "int2"},
}};

bool is_listed(int64_t code) { return code >= 0 && code < std::ssize(kElements); }

}  // namespace

Kind kind_of_element(int64_t code) { return is_listed(code) ? kElements[code].kind : Kind::opaque; }

int64_t element_code(Kind kind) {
  for (int64_t code = 0; kind != Kind::opaque && is_listed(code); ++code) {
    if (kElements[code].kind == kind) return code;
  }
  return 0;
}

std::string element_name(int64_t code) {
  if (!is_listed(code)) return fmt::format("element type {}", code);
  const Element& element = kElements[code];
  return element.kind == Kind::opaque ? std::string(element.opaque_name) : to_string(element.kind);
}

}  // namespace opfit::onnx

#include <nanobind/ndarray.h>

#include <cstring>

#include "binding.h"

namespace opfit::binding {
namespace {

using Code = nb::dlpack::dtype_code;

// NumPy's name for a type is one of these, followed by its number of bits.
constexpr std::pair<Code, std::string_view> kTypeFamilies[] = {
    {Code::Int, "int"}, {Code::UInt, "uint"}, {Code::Float, "float"}};

std::string name_of(nb::dlpack::dtype dtype) {
  for (const auto& [code, family] : kTypeFamilies) {
    if (dtype.code == static_cast<uint8_t>(code)) return std::string(family) + std::to_string(dtype.bits);
  }
  if (dtype != nb::dtype<bool>()) throw nb::type_error("an array must hold booleans, integers or floats");
  return "bool";
}

nb::dlpack::dtype dtype_named(const std::string& name) {
  for (const auto& [code, family] : kTypeFamilies) {
    if (!name.starts_with(family)) continue;
    return {static_cast<uint8_t>(code), static_cast<uint8_t>(std::stoi(name.substr(family.size()))), 1};
  }
  if (name != "bool") throw nb::type_error(("NumPy has no " + name).c_str());
  return nb::dtype<bool>();
}

// A bfloat16 is the upper half of a float32.
void widen_bfloat16(Array& array) {
  std::vector<std::byte> wide(2 * array.bytes.size());
  for (size_t i = 0; i < array.bytes.size(); i += 2) std::memcpy(&wide[2 * i + 2], &array.bytes[i], 2);
  array.bytes = std::move(wide);
  array.type = "float32";
}

}  // namespace

Array from_numpy(std::string name, nb::handle array) {
  const auto view = nb::cast<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>(array);
  const auto* first = static_cast<const std::byte*>(view.data());
  return {std::move(name),
          name_of(view.dtype()),
          {view.shape_ptr(), view.shape_ptr() + view.ndim()},
          {first, first + view.nbytes()}};
}

std::vector<Array> from_numpy(nb::handle named_arrays) {
  std::vector<Array> arrays;
  for (const nb::handle pair : named_arrays) arrays.push_back(from_numpy(nb::cast<std::string>(pair[0]), pair[1]));
  return arrays;
}

nb::list to_numpy(std::vector<Array> arrays) {
  using Elements = std::vector<std::byte>;
  nb::list pairs;
  for (Array& array : arrays) {
    if (array.type == "bfloat16") widen_bfloat16(array);
    array.bytes.reserve(1);  // so that an empty array has an address too
    auto* elements = new Elements(std::move(array.bytes));
    const nb::capsule owner(elements, [](void* held) noexcept { delete static_cast<Elements*>(held); });
    const std::vector<size_t> shape(array.shape.begin(), array.shape.end());
    nb::ndarray<nb::numpy> view(elements->data(), shape.size(), shape.data(), owner, nullptr, dtype_named(array.type));
    pairs.append(nb::make_tuple(array.name, view.cast()));
  }
  return pairs;
}

}  // namespace opfit::binding

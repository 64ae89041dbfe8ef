#include "formats/tensorflow/read_tensor.h"

#include <algorithm>
#include <cstring>

#include "formats/common/wire_reader.h"
#include "formats/tensorflow/fields.h"
#include "support/error.h"
#include "support/limits.h"

namespace opfit::tensorflow {
namespace {

// A list of elements may be shorter than its tensor. The last one then repeats, and an empty list means zeros.
Tensor filled(DType dtype, const Ints& shape, std::string listed) {
  constexpr int64_t kMostRepeatedBytes = int64_t{1} << 28;
  const int64_t size = byte_size(dtype);
  const int64_t count = element_count(shape);
  require(count <= (std::ssize(listed) + kMostRepeatedBytes) / size, "a constant of the shape {} is too large", shape);
  require(std::ssize(listed) % size == 0 && std::ssize(listed) / size <= count,
          "a constant of the shape {} lists too many elements", shape);
  if (listed.empty()) listed.assign(size, '\0');
  return Tensor::deferred({dtype, to_shape(shape)}, [dtype, shape, size, listed = std::move(listed)] {
    Tensor tensor = Tensor::uninitialized(dtype, shape);
    std::byte* const to = tensor.writable_bytes().data();
    const int64_t last = std::ssize(listed) - size;
    for (int64_t at = 0; at < tensor.byte_count(); at += size) std::memcpy(to + at, &listed[std::min(at, last)], size);
    return tensor;
  });
}

}  // namespace

DType dtype_with_code(int64_t code) {
  using enum DType;
  constexpr int64_t kReferenceOffset = 100;
  // The quantized types, 11 to 13, 15 and 16, are read as the integers that they store.
  constexpr DType kTypes[] = {unknown,   float32, float64,    int32,   uint8,  int16,  int8,     opaque,
                              complex64, int64,   boolean,    int8,    uint8,  int32,  bfloat16, int16,
                              uint16,    uint16,  complex128, float16, opaque, opaque, uint32,   uint64};
  if (code > kReferenceOffset) code -= kReferenceOffset;
  return code >= 0 && code < std::ssize(kTypes) ? kTypes[code] : opaque;
}

std::optional<Ints> read_shape(std::string_view message) {
  Ints sizes;
  for (WireReader in(message); in.next();) {
    if (in.field() == ShapeField::unknown_rank && in.integer() != 0) return std::nullopt;
    if (in.field() != ShapeField::dim) continue;
    require(std::ssize(sizes) < limits::kRank, "a shape has more than {} axes", limits::kRank);
    int64_t& size = sizes.emplace_back(0);
    for (WireReader dim(in.bytes()); dim.next();) {
      if (dim.field() == DimField::size) size = std::max<int64_t>(dim.integer(), -1);
    }
  }
  return sizes;
}

Type input_type(DType dtype, const std::optional<Ints>& sizes) {
  if (!sizes) return Type::unknown(dtype);
  require(std::ssize(*sizes) <= limits::kRank, "a shape has more than {} axes", limits::kRank);
  Type type{dtype};
  for (const int64_t size : *sizes) type.shape.push_back(size < 0 ? Dim::input_symbol() : Dim(size));
  return type;
}

Tensor stored_tensor(DType dtype, Ints shape, Bytes bytes, const Owner& owner) {
  require(dtype != DType::boolean || std::ranges::all_of(bytes, [](std::byte x) { return x <= std::byte{1}; }),
          "a boolean is neither 0 nor 1");
  return Tensor::view(dtype, std::move(shape), bytes, owner);
}

Tensor read_tensor(std::string_view message, const Owner& owner) {
  DType dtype = DType::unknown;
  std::optional<Ints> shape = Ints();
  std::string_view content;
  std::string listed;
  Ints integers;
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case TensorField::dtype:
        dtype = dtype_with_code(in.integer());
        break;
      case TensorField::shape:
        shape = read_shape(in.bytes());
        break;
      case TensorField::content:
        content = in.bytes();
        break;
      case TensorField::float_val:
      case TensorField::double_val:
      case TensorField::scomplex_val:
      case TensorField::dcomplex_val:
        in.append_fixed(listed);
        break;
      case TensorField::int_val:
      case TensorField::int64_val:
      case TensorField::bool_val:
      case TensorField::half_val:
      case TensorField::uint32_val:
      case TensorField::uint64_val:
        in.append_integers(integers);
        break;
      default:
        break;
    }
  }
  if (dtype == DType::unknown || dtype == DType::opaque) return {};
  if (!shape) decline("a constant has no shape");
  if (!content.empty()) return stored_tensor(dtype, *shape, bytes_of(content), owner);

  const size_t size = byte_size(dtype);
  require(integers.empty() || size <= sizeof(int64_t), "a constant of the type {} lists integers", dtype);
  require(listed.empty() || dtype != DType::boolean, "a boolean constant lists real numbers");
  for (int64_t integer : integers) {
    if (dtype == DType::boolean) integer = integer != 0 ? 1 : 0;
    listed.append(reinterpret_cast<const char*>(&integer), size);
  }
  return filled(dtype, *shape, std::move(listed));
}

Strings read_strings(std::string_view message) {
  Strings strings;
  for (WireReader in(message); in.next();) {
    if (in.field() == TensorField::string_val) strings.push_back(in.text());
  }
  return strings;
}

}  // namespace opfit::tensorflow

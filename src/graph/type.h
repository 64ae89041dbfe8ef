#pragma once

#include "graph/dim.h"

namespace opfit {

// In memory a boolean is one byte, 0 or 1. Two 4-bit values share a byte, the first in its low half, as in all files.
// Core ops compute only on the dtypes from boolean to float64.
enum class DType : uint8_t {
  unknown,
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  int4,
  uint4,
  complex64,
  complex128,
  opaque,  // strings, resources, float8, sequences: a reader says which in the value's extras, as "element"
};

int byte_size(DType dtype);  // of one element, rounded up
int64_t byte_count(DType dtype, int64_t count);
bool is_four_bit(DType dtype);
bool is_float(DType dtype);
bool is_half(DType dtype);     // float16 or bfloat16
bool is_integer(DType dtype);  // not boolean
bool is_signed(DType dtype);
bool is_computable(DType dtype);  // from boolean to float64, in the order above
int64_t lowest(DType dtype);      // of an integer dtype
int64_t highest(DType dtype);
std::string to_string(DType dtype);  // as NumPy names it
std::optional<DType> dtype_named(std::string_view name);

// real = scale * (stored - zero_point), for the whole tensor or along one axis.
struct Quantization {
  std::vector<float> scales;  // empty: not quantized
  Ints zero_points;           // as many as scales
  int axis = -1;              // -1 with a single scale

  static Quantization per_tensor(float scale, int64_t zero_point);
  static Quantization per_axis(std::vector<float> scales, Ints zero_points, int axis);  // one scale: per tensor

  bool empty() const { return scales.empty(); }
  bool is_per_axis() const { return axis >= 0; }
  float scale() const;  // these two refuse unless there is exactly one
  int64_t zero_point() const;
  bool operator==(const Quantization& other) const;
};

// How each element is stored: a dtype and its quantization, if any.
struct Encoding {
  DType dtype = DType::unknown;
  Quantization quantization;

  bool operator==(const Encoding& other) const;
};

struct Type {
  DType dtype = DType::unknown;
  Shape shape;
  Quantization quantization;
  bool ranked = true;  // false only for values of a file's own nodes, where the file does not say

  static Type unknown(DType dtype = DType::unknown);

  int rank() const { return static_cast<int>(shape.size()); }
  Dim dim(int axis) const;  // a negative axis counts from the end; refuses one that is out of range
  Dim count() const { return product(shape); }
  bool is_complete() const { return ranked && dtype != DType::unknown; }
  bool is_static() const { return ranked && is_known(shape); }
  bool is_quantized() const { return !quantization.empty(); }
  Encoding encoding() const;

  Type with_shape(Shape new_shape) const;
  Type with_dtype(DType new_dtype) const;  // not quantized
  Type with_encoding(const Encoding& encoding) const;
  Type dequantized() const;  // float32 if quantized, else the same

  bool operator==(const Type& other) const;
};

using Types = std::vector<Type>;

// Whether a value of one type may replace a value of the other: same encoding and rank, and no size known to differ.
bool agree(const Type& a, const Type& b);

std::string to_string(const Quantization& quantization);
std::string to_string(const Encoding& encoding);
std::string to_string(const Type& type);  // "int8[1,3,batch]", without the scales

}  // namespace opfit

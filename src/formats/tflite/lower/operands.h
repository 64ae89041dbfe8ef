#pragma once

#include "formats/common/lower.h"

// What TFLite's kernels take, and the small operands that most of them need.
namespace opfit::tflite::patterns {

// A set of element types. Kernels treat a quantized integer and a plain one as different types.
using DTypes = uint32_t;

constexpr DTypes plain(DType dtype) { return DTypes{1} << static_cast<int>(dtype); }
constexpr DTypes kFloat = plain(DType::float32);
constexpr DTypes kBool = plain(DType::boolean);
constexpr DTypes kBytes = plain(DType::int8) | plain(DType::uint8);
constexpr DTypes kInt16 = plain(DType::int16);
constexpr DTypes kInt32 = plain(DType::int32);
constexpr DTypes kInt64 = plain(DType::int64);
constexpr DTypes kQInt8 = DTypes{1} << 29;  // these three are per-tensor; int16 has zero point 0
constexpr DTypes kQUint8 = DTypes{1} << 30;
constexpr DTypes kQInt16 = DTypes{1} << 31;
constexpr DTypes kQBytes = kQInt8 | kQUint8;
constexpr DTypes kQuantized = kQBytes | kQInt16;
constexpr DTypes kNumbers = kFloat | kInt32 | kInt64;
constexpr DTypes kMovable = kNumbers | kBool | kBytes | kInt16 | kQuantized;

bool is_among(const Type& type, DTypes dtypes);

// Each of these refuses if its check fails, and names the builtin `op` in the reason.
void expect_dtype(std::string_view op, const Type& type, DTypes dtypes);
void expect_one_dtype(std::string_view op, const Node& n, DTypes dtypes);  // for every input and the first output
void expect_rank(std::string_view op, int rank, int most);
void expect_image(std::string_view op, Value x, bool channels_last);  // rank 4, channels last

// Sizes, axes and indices, as the int32 tensors that kernels ask for.
Value int32_list(Builder& b, const Shape& values);
Value int32_scalar(Builder& b, Dim value);
std::optional<Value> as_int32(Builder& b, Value x);  // only where every value is known to fit

// The encoding with the same real values in `dtype`, int8 or uint8: the zero point moves by 128 if the dtype changes.
Encoding shifted_to(DType dtype, const Encoding& encoding);

// Some kernels, such as LOGISTIC, prescribe their output's scale. This says when to use one and requantize its output
// to the scale that is wanted.
enum class Rescale : uint8_t {
  if_fine_enough,  // refuse if the prescribed scale is much coarser than the wanted one
  always,
};

// Emits a unary op whose quantized output must span `low` to `high`, and requantizes that to `result`.
Value emit_with_fixed_range(Lowering& b, std::string_view op, Value x, const Type& result, double low, double high,
                            Rescale rescale, Attributes attributes = {});
Encoding fixed_encoding(DType dtype, double low, double high);

// Emits a TFLite node that copies `x`. It needs no further lowering.
Value emit_copy(Lowering& b, Value x);

}  // namespace opfit::tflite::patterns

#pragma once

#include "formats/common/lower.h"

// What TFLite's kernels take, and the small operands that most of them need.
namespace opfit::tflite::spell {

// A set of element types. Kernels treat a quantized integer and a plain one as different types.
using Kinds = uint32_t;

constexpr Kinds plain(Kind kind) { return Kinds{1} << static_cast<int>(kind); }
constexpr Kinds kFloat = plain(Kind::float32);
constexpr Kinds kBool = plain(Kind::boolean);
constexpr Kinds kBytes = plain(Kind::int8) | plain(Kind::uint8);
constexpr Kinds kInt16 = plain(Kind::int16);
constexpr Kinds kInt32 = plain(Kind::int32);
constexpr Kinds kInt64 = plain(Kind::int64);
constexpr Kinds kQInt8 = Kinds{1} << 29;  // these three have one scale; int16 has the zero point 0
constexpr Kinds kQUint8 = Kinds{1} << 30;
constexpr Kinds kQInt16 = Kinds{1} << 31;
constexpr Kinds kQBytes = kQInt8 | kQUint8;
constexpr Kinds kQuantized = kQBytes | kQInt16;
constexpr Kinds kNumbers = kFloat | kInt32 | kInt64;
constexpr Kinds kMovable = kNumbers | kBool | kBytes | kInt16 | kQuantized;

bool is_among(const Type& type, Kinds kinds);

// Each of these refuses, naming the builtin `op`.
void expect_kind(std::string_view op, const Type& type, Kinds kinds);
void expect_one_kind(std::string_view op, const Node& n, Kinds kinds);  // for every input and the first output
void expect_rank(std::string_view op, int rank, int most);
void expect_image(std::string_view op, Value x, bool channels_last);  // rank 4, channels last

// Sizes, axes and indices, as the int32 tensors that kernels ask for.
Value int32_list(Builder& b, const Shape& values);
Value int32_scalar(Builder& b, Dim value);
std::optional<Value> as_int32(Builder& b, Value x);  // only where every value is known to fit

// The same real values in the other 8-bit kind. `kind` may be the one that it has.
Encoding shifted_to(Kind kind, const Encoding& encoding);

// How a kernel whose output has a prescribed scale is used for an output that has another.
enum class Rescale : uint8_t {
  if_fine_enough,  // refuse where the prescribed steps are much coarser than those asked for
  always,
};

// Emits an op of one input whose quantized output must span `low` to `high`, and converts that to `result`.
Value emit_with_fixed_range(Lowering& b, std::string_view op, Value x, const Type& result, double low, double high,
                            Rescale rescale, Attributes attributes = {});
Encoding fixed_encoding(Kind kind, double low, double high);

// A node that yields `x` again. It needs no further lowering.
Value emit_copy(Lowering& b, Value x);

}  // namespace opfit::tflite::spell

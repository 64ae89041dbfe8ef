#include "formats/tflite/lower/operands.h"

#include <algorithm>
#include <cmath>

namespace opfit::tflite::spell {
namespace {

Kinds kinds_of(const Type& type) {
  if (!type.is_quantized()) return plain(type.kind);
  if (type.quantization.is_per_axis()) return 0;
  if (type.kind == Kind::int8) return kQInt8;
  if (type.kind == Kind::uint8) return kQUint8;
  return type.kind == Kind::int16 && type.quantization.zero_point() == 0 ? kQInt16 : 0;
}

std::string describe(const Type& type) {
  if (!type.is_quantized()) return to_string(type.kind);
  if (type.quantization.is_per_axis()) return fmt::format("{} quantized along an axis", type.kind);
  if (type.kind == Kind::int16 && type.quantization.zero_point() != 0) return "int16 with a zero point";
  return fmt::format("quantized {}", type.kind);
}

std::string describe(Kinds kinds) {
  Strings names;
  for (int index = 0; index <= static_cast<int>(Kind::float64); ++index) {
    if (kinds & plain(static_cast<Kind>(index))) names.push_back(to_string(static_cast<Kind>(index)));
  }
  if (kinds & kQInt8) names.emplace_back("quantized int8");
  if (kinds & kQUint8) names.emplace_back("quantized uint8");
  if (kinds & kQInt16) names.emplace_back("quantized int16");
  return join(names, ", ");
}

bool fits_int32(int64_t value) { return value >= lowest(Kind::int32) && value <= highest(Kind::int32); }

}  // namespace

bool is_among(const Type& type, Kinds kinds) { return (kinds_of(type) & kinds) != 0; }

void expect_kind(std::string_view op, const Type& type, Kinds kinds) {
  if (!is_among(type, kinds)) decline("the type is {}; {} takes only {}", describe(type), op, describe(kinds));
}

void expect_one_kind(std::string_view op, const Node& n, Kinds kinds) {
  const Type& result = n.output().type();
  expect_kind(op, result, kinds);
  for (const Value input : n.inputs) {
    if (kinds_of(input.type()) == kinds_of(result)) continue;
    decline("an input is {} and the output {}; {} needs them alike", describe(input.type()), describe(result), op);
  }
}

void expect_rank(std::string_view op, int rank, int most) {
  require(rank <= most, "the rank is {}; {} takes at most {}", rank, op, most);
}

void expect_image(std::string_view op, Value x, bool channels_last) {
  require(x.rank() == 4, "the rank is {}; {} takes only rank 4", x.rank(), op);
  require(channels_last, "the channels come first; {} needs them last", op);
}

Value int32_list(Builder& b, const Shape& values) {
  for (const Dim value : values) {
    require(!value.is_known() || fits_int32(value.value()), "the size {} does not fit TFLite's 32 bits", value);
  }
  return b.dims(values, Kind::int32);
}

Value int32_scalar(Builder& b, Dim value) { return b.reshape(int32_list(b, {value}), {}); }

std::optional<Value> as_int32(Builder& b, Value x) {
  if (lowest(x.kind()) >= lowest(Kind::int32) && byte_size(x.kind()) < 4) return b.cast(x, Kind::int32);
  if (x.kind() == Kind::int32) return x;
  if (x.kind() != Kind::int64) return std::nullopt;
  if (x.is_constant()) {
    const Tensor narrow = x.constant().cast(Kind::int32);
    if (narrow.cast(Kind::int64) == x.constant()) return b.constant(narrow, x.name());
  } else if (x.made_by<Cast>()) {
    const Value source = x.producer()->input(0);
    if (is_integer(source.kind())) return as_int32(b, source);
  } else if (x.made_by<ArgReduce>() || x.made_by<Iota>() || x.made_by<NonZero>() || x.made_by<ShapeOf>()) {
    return b.cast(x, Kind::int32);
  }
  return std::nullopt;
}

Encoding shifted_to(Kind kind, const Encoding& encoding) {
  Encoding result{kind, encoding.quantization};
  for (int64_t& zero_point : result.quantization.zero_points) zero_point += lowest(kind) - lowest(encoding.kind);
  return result;
}

Encoding fixed_encoding(Kind kind, double low, double high) {
  if (kind == Kind::int16) return {kind, Quantization::per_tensor(1.0F / 32768, 0)};
  const double scale = (high - low) / 256;
  const int64_t zero_point = std::min<int64_t>(lowest(kind) + std::lround(-low / scale), highest(kind));
  return {kind, Quantization::per_tensor(static_cast<float>(scale), zero_point)};
}

Value emit_with_fixed_range(Lowering& b, std::string_view op, Value x, const Type& result, double low, double high,
                            Rescale rescale, Attributes attributes) {
  if (!result.is_quantized()) return b.emit(op, {x}, result, std::move(attributes));
  const Encoding fixed = fixed_encoding(result.kind, low, high);
  require(rescale == Rescale::always || fixed.quantization.scale() <= 2 * result.quantization.scale(),
          "the output's scale is {}; {} computes only in steps of {}", result.quantization.scale(), op,
          fixed.quantization.scale());
  return b.convert(b.emit(op, {x}, result.with_encoding(fixed), std::move(attributes)), result.encoding());
}

Value emit_copy(Lowering& b, Value x) {
  if (x.type().count() == 0) return b.emit("CAST", {x}, x.type());  // XNNPACK would take a RESHAPE, and fail
  if (x.type().ranked && x.rank() == 0) return b.emit("SQUEEZE", {x}, x.type());
  const Value shape = x.type().is_static()
                          ? b.ints(to_ints(x.shape()), Kind::int32)
                          : b.emit("SHAPE", {x}, Type{Kind::int32, {x.rank()}}, {{"out_type", "INT32"}});
  return b.emit("RESHAPE", {x, shape}, x.type());
}

}  // namespace opfit::tflite::spell

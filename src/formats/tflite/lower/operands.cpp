#include "formats/tflite/lower/operands.h"

#include <algorithm>
#include <cmath>

#include "formats/tflite/gaps.h"

namespace opfit::tflite::patterns {
namespace {

DTypes dtypes_of(const Type& type) {
  if (!type.is_quantized()) return plain(type.dtype);
  if (type.quantization.is_per_axis()) return 0;
  if (type.dtype == DType::int8) return kQInt8;
  if (type.dtype == DType::uint8) return kQUint8;
  return type.dtype == DType::int16 && type.quantization.zero_point() == 0 ? kQInt16 : 0;
}

std::string describe(const Type& type) {
  if (!type.is_quantized()) return to_string(type.dtype);
  if (type.quantization.is_per_axis()) return fmt::format("{} quantized along an axis", type.dtype);
  if (type.dtype == DType::int16 && type.quantization.zero_point() != 0) return "int16 with a zero point";
  return fmt::format("quantized {}", type.dtype);
}

std::string describe(DTypes dtypes) {
  Strings names;
  for (int index = 0; index <= static_cast<int>(DType::float64); ++index) {
    if (dtypes & plain(static_cast<DType>(index))) names.push_back(to_string(static_cast<DType>(index)));
  }
  if (dtypes & kQInt8) names.emplace_back("quantized int8");
  if (dtypes & kQUint8) names.emplace_back("quantized uint8");
  if (dtypes & kQInt16) names.emplace_back("quantized int16");
  return join(names, ", ");
}

bool fits_int32(int64_t value) { return value >= lowest(DType::int32) && value <= highest(DType::int32); }

}  // namespace

bool is_among(const Type& type, DTypes dtypes) { return (dtypes_of(type) & dtypes) != 0; }

void expect_dtype(std::string_view op, const Type& type, DTypes dtypes) {
  if (!is_among(type, dtypes)) decline("the type is {}; {} takes only {}", describe(type), op, describe(dtypes));
}

void expect_one_dtype(std::string_view op, const Node& n, DTypes dtypes) {
  const Type& result = n.output().type();
  expect_dtype(op, result, dtypes);
  for (const Value input : n.inputs) {
    if (dtypes_of(input.type()) == dtypes_of(result)) continue;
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
  return b.dims(values, DType::int32);
}

Value int32_scalar(Builder& b, Dim value) { return b.reshape(int32_list(b, {value}), {}); }

std::optional<Value> as_int32(Builder& b, Value x) {
  if (lowest(x.dtype()) >= lowest(DType::int32) && byte_size(x.dtype()) < 4) return b.cast(x, DType::int32);
  if (x.dtype() == DType::int32) return x;
  if (x.dtype() != DType::int64) return std::nullopt;
  if (x.is_constant()) {
    const Tensor narrow = x.constant().cast(DType::int32);
    if (narrow.cast(DType::int64) == x.constant()) return b.constant(narrow, x.name());
  } else if (x.made_by<Cast>()) {
    const Value source = x.producer()->input(0);
    if (is_integer(source.dtype())) return as_int32(b, source);
  } else if (x.made_by<ArgReduce>() || x.made_by<Iota>() || x.made_by<NonZero>() || x.made_by<ShapeOf>()) {
    return b.cast(x, DType::int32);
  }
  return std::nullopt;
}

Encoding shifted_to(DType dtype, const Encoding& encoding) {
  Encoding result{dtype, encoding.quantization};
  for (int64_t& zero_point : result.quantization.zero_points) zero_point += lowest(dtype) - lowest(encoding.dtype);
  return result;
}

Encoding fixed_encoding(DType dtype, double low, double high) {
  if (dtype == DType::int16) return {dtype, Quantization::per_tensor(1.0F / 32768, 0)};
  const double scale = (high - low) / 256;
  const int64_t zero_point = std::min<int64_t>(lowest(dtype) + std::lround(-low / scale), highest(dtype));
  return {dtype, Quantization::per_tensor(static_cast<float>(scale), zero_point)};
}

Value emit_with_fixed_range(Lowering& b, std::string_view op, Value x, const Type& result, double low, double high,
                            Rescale rescale, Attributes attributes) {
  if (!result.is_quantized()) return b.emit(op, {x}, result, std::move(attributes));
  const Encoding fixed = fixed_encoding(result.dtype, low, high);
  require(rescale == Rescale::always || fixed.quantization.scale() <= 2 * result.quantization.scale(),
          "the output's scale is {}; {} computes only in steps of {}", result.quantization.scale(), op,
          fixed.quantization.scale());
  return b.convert(b.emit(op, {x}, result.with_encoding(fixed), std::move(attributes)), result.encoding());
}

Value emit_copy(Lowering& b, Value x) {
  if (x.type().count() == 0 && b.options().has_gap(gap::kEmptyReshape)) return b.emit("CAST", {x}, x.type());
  if (x.type().ranked && x.rank() == 0) return b.emit("SQUEEZE", {x}, x.type());
  const Value shape = x.type().is_static()
                          ? b.ints(to_ints(x.shape()), DType::int32)
                          : b.emit("SHAPE", {x}, Type{DType::int32, {x.rank()}}, {{"out_type", "INT32"}});
  return b.emit("RESHAPE", {x, shape}, x.type());
}

}  // namespace opfit::tflite::patterns

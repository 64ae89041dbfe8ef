#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "graph/tensor.h"
#include "support/error.h"

namespace opfit {
namespace {

struct Half {
  uint16_t bits;

  explicit Half(float value = 0) {
    const uint32_t all = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = all & 0x7FFFFFFFU;
    uint32_t rounded = 0;
    if (magnitude >= 0x47800000U) {
      rounded = magnitude > 0x7F800000U ? 0x7E00 : 0x7C00;
    } else if (magnitude < 0x38800000U) {  // subnormal: adding 0.5 lets the hardware round
      rounded = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000U;
    } else {
      rounded = (magnitude - 0x38000000U + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    }
    bits = static_cast<uint16_t>((all >> 16 & 0x8000) | rounded);
  }

  explicit operator float() const {
    const uint32_t shifted = static_cast<uint32_t>(bits & 0x7FFF) << 13;
    const uint32_t magnitude = shifted >= 0x0F800000U
                                   ? shifted | 0x7F800000U
                                   : std::bit_cast<uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
    return std::bit_cast<float>(magnitude | static_cast<uint32_t>(bits & 0x8000) << 16);
  }
};

struct BrainFloat {
  uint16_t bits;

  explicit BrainFloat(float value = 0) {
    const uint32_t all = std::bit_cast<uint32_t>(value);
    bits = std::isnan(value) ? 0x7FC0 : static_cast<uint16_t>((all + 0x7FFF + (all >> 16 & 1)) >> 16);
  }
  explicit operator float() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }
};

struct Boolean {
  uint8_t byte;  // not a bool, since a file may hold any value here
};

template <class Visitor>
auto visit_dtype(DType dtype, Visitor visit) {
  switch (dtype) {
      // clang-format off
    case DType::boolean: return visit(Boolean{});
    case DType::int8: return visit(int8_t{});
    case DType::uint8: return visit(uint8_t{});
    case DType::int16: return visit(int16_t{});
    case DType::uint16: return visit(uint16_t{});
    case DType::int32: return visit(int32_t{});
    case DType::uint32: return visit(uint32_t{});
    case DType::int64: return visit(int64_t{});
    case DType::uint64: return visit(uint64_t{});
    case DType::float16: return visit(Half{});
    case DType::bfloat16: return visit(BrainFloat{});
    case DType::float32: return visit(float{});
    case DType::float64: return visit(double{});
    default: decline("{} values are not numbers that opfit can compute with", dtype);
      // clang-format on
  }
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Boolean>) {
    return convert<To>(value.byte != 0 ? 1 : 0);
  } else if constexpr (std::is_class_v<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return {static_cast<uint8_t>(value != 0)};
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::lowest())) return Limits::lowest();
    return std::isnan(value) ? 0 : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class To, class From>
void convert_run(const std::byte* from, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, from + i * sizeof(From), sizeof(From));
    const To result = convert<To>(value);
    std::memcpy(to + i * sizeof(To), &result, sizeof(To));
  }
}

using ConvertRun = void (*)(const std::byte*, std::byte*, int64_t);

template <class Wide>
ConvertRun loader(DType from) {
  return visit_dtype(from, [](auto x) -> ConvertRun { return convert_run<Wide, decltype(x)>; });
}

template <class Wide>
ConvertRun storer(DType to) {
  return visit_dtype(to, [](auto x) -> ConvertRun { return convert_run<decltype(x), Wide>; });
}

// Converts by way of one wide type, in chunks that fit the cache, so that no loop is needed for each pair of dtypes.
template <class Wide>
void convert_through(const Tensor& from, Tensor& to) {
  const ConvertRun load = loader<Wide>(from.dtype());
  const ConvertRun store = storer<Wide>(to.dtype());
  constexpr int64_t kPiece = 1024;
  std::array<std::byte, kPiece * sizeof(Wide)> buffer;
  const std::byte* source = from.bytes().data();
  std::byte* target = to.writable_bytes().data();
  for (int64_t start = 0; start < from.count(); start += kPiece) {
    const int64_t count = std::min(kPiece, from.count() - start);
    load(source + start * byte_size(from.dtype()), buffer.data(), count);
    store(buffer.data(), target + start * byte_size(to.dtype()), count);
  }
}

// Calls run(first, count, scale, zero_point) for each run of elements that share a scale.
template <class Run>
void for_each_scale(const Tensor& tensor, const Quantization& quantization, Run run) {
  if (tensor.count() == 0) return;
  const int64_t stretch = quantization.is_per_axis() ? strides_of(tensor.shape())[quantization.axis] : tensor.count();
  size_t index = 0;
  for (int64_t first = 0; first < tensor.count(); first += stretch) {
    run(first, stretch, quantization.scales[index], quantization.zero_points[index]);
    if (++index == quantization.scales.size()) index = 0;
  }
}

// float32 holds every 16-bit integer; wider ones are worked on in float64.
template <class Real>
Tensor dequantized(const Tensor& x) {
  require(is_integer(x.dtype()), "{} values cannot be quantized ones", x.dtype());
  Tensor result = x.cast(dtype_of<Real>());
  Real* values = result.writable<Real>().data();
  for_each_scale(x, x.quantization(), [values](int64_t first, int64_t count, float scale, int64_t zero_point) {
    const auto zero = static_cast<Real>(zero_point);
    for (int64_t i = first; i < first + count; ++i) values[i] = (values[i] - zero) * scale;
  });
  return result.cast(DType::float32);
}

template <class Real>
Tensor quantized(const Tensor& x, const Encoding& encoding) {
  // Adding this and subtracting it again rounds to the nearest integer, ties to even, with no library call.
  constexpr Real kRounder = std::is_same_v<Real, float> ? 0x1.8p23 : 0x1.8p52;
  const Tensor source = x.cast(DType::float32);
  Tensor result = Tensor::uninitialized(dtype_of<Real>(), x.shape()).with_quantization(encoding.quantization);
  const float* from = source.values<float>().data();
  Real* to = result.writable<Real>().data();
  const Real least = std::max(static_cast<Real>(lowest(encoding.dtype)), -kRounder / 4);
  const Real most = std::min(static_cast<Real>(highest(encoding.dtype)), kRounder / 4);
  for_each_scale(x, encoding.quantization, [=](int64_t first, int64_t count, float scale, int64_t zero_point) {
    const auto zero = static_cast<Real>(zero_point);
    for (int64_t i = first; i < first + count; ++i) {
      const Real steps = std::min(std::max(static_cast<Real>(from[i]) / scale, least - zero), most - zero);
      to[i] = steps + kRounder - kRounder + zero;
    }
  });
  return result.cast(encoding.dtype).with_quantization(encoding.quantization);
}

bool fits_float32(DType dtype) { return dtype == DType::float32 || byte_size(dtype) <= 2; }

// Keeps the low half of each byte.
Tensor packed(const Tensor& bytes, DType dtype) {
  Tensor result = Tensor::uninitialized(dtype, bytes.shape());
  const Bytes from = bytes.bytes();
  const std::span<std::byte> to = result.writable_bytes();
  for (size_t i = 0; i < from.size() / 2; ++i) to[i] = (from[2 * i] & std::byte{15}) | from[2 * i + 1] << 4;
  if (from.size() % 2 != 0) to.back() = from.back() & std::byte{15};
  return result;
}

}  // namespace

Tensor Tensor::of_ints(const Ints& values, DType dtype) {
  if (!is_integer(dtype) || is_four_bit(dtype)) return of({std::ssize(values)}, values).cast(dtype);
  Tensor result = uninitialized(dtype, {std::ssize(values)});
  storer<int64_t>(dtype)(std::as_bytes(std::span(values)).data(), result.writable_bytes().data(), result.count());
  return result;
}

Ints Tensor::ints() const {
  if (is_four_bit(dtype_)) return widened().ints();
  const ConvertRun load = loader<int64_t>(dtype_);
  Ints numbers(count_);
  load(bytes().data(), std::as_writable_bytes(std::span(numbers)).data(), count_);
  return numbers;
}

Tensor Tensor::widened() const {
  if (!is_four_bit(dtype_)) return *this;
  Tensor result = uninitialized(is_signed(dtype_) ? DType::int8 : DType::uint8, shape_);
  const Bytes from = bytes();
  const std::span<int8_t> to = result.writable<int8_t>();
  const int sign = is_signed(dtype_) ? 8 : 0;
  const auto extended = [sign](std::byte half) {
    return static_cast<int8_t>(((std::to_integer<int>(half) & 15) ^ sign) - sign);
  };
  for (size_t i = 0; i < to.size() / 2; ++i) {
    to[2 * i] = extended(from[i]);
    to[2 * i + 1] = extended(from[i] >> 4);
  }
  if (to.size() % 2 != 0) to.back() = extended(from.back());
  return result.with_quantization(quantization_);
}

Tensor Tensor::cast(DType dtype) const {
  if (dtype == dtype_) return quantization_.empty() ? *this : with_quantization({});
  if (is_four_bit(dtype_)) return widened().cast(dtype);
  if (is_four_bit(dtype)) return packed(cast(is_signed(dtype) ? DType::int8 : DType::uint8), dtype);
  Tensor result = uninitialized(dtype, shape_);
  if (!is_float(dtype) && !is_float(dtype_)) {
    convert_through<int64_t>(*this, result);
  } else if (fits_float32(dtype_)) {
    convert_through<float>(*this, result);
  } else {
    convert_through<double>(*this, result);
  }
  return result;
}

Tensor Tensor::converted(const Encoding& encoding) const {
  if (dtype_ == encoding.dtype && quantization_ == encoding.quantization) return *this;
  if (!quantization_.empty()) {
    return (fits_float32(dtype_) ? dequantized<float>(*this) : dequantized<double>(*this)).converted(encoding);
  }
  if (encoding.quantization.empty()) return cast(encoding.dtype);
  require(is_integer(encoding.dtype), "{} values cannot be quantized ones", encoding.dtype);
  return fits_float32(encoding.dtype) ? quantized<float>(*this, encoding) : quantized<double>(*this, encoding);
}

}  // namespace opfit

#include "graph/block_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "support/error.h"

namespace opfit {
namespace {

// Flipping each code's top bit adds or subtracts half of the range: it turns signed codes into unsigned ones, and back.
Tensor with_top_bits_flipped(const Tensor& codes, DType dtype) {
  return Tensor::deferred({dtype, to_shape(codes.shape())}, [codes, dtype] {
    Tensor result = Tensor::uninitialized(dtype, codes.shape());
    const auto top_bits = static_cast<std::byte>(is_four_bit(dtype) ? 0x88 : 0x80);
    codes.stream([&](Bytes from) {
      std::ranges::transform(from, result.writable_bytes().begin(), [=](std::byte each) { return each ^ top_bits; });
    });
    return result;
  });
}

// The simplest form of zero points that are `shift` less than those of the unsigned codes.
Tensor simplest_zero_points(const Tensor& given, int shift, int middle) {
  std::vector<float> values = given.cast(DType::float32).floats();
  for (float& value : values) value += static_cast<float>(shift);
  if (std::ranges::all_of(values, [&](float value) { return value == static_cast<float>(middle); })) return {};
  const bool are_codes = std::ranges::all_of(values, [&](float value) {
    return value >= 0 && value < static_cast<float>(2 * middle) && value == std::floor(value);
  });
  return Tensor::of(given.shape(), values).cast(are_codes ? DType::uint8 : DType::float32);
}

// Row `index` of a matrix, as float32.
Tensor row_of(const Tensor& matrix, int64_t index) {
  return matrix.strided({matrix.shape()[1]}, {1}, index * matrix.shape()[1]).cast(DType::float32);
}

// Cuts each row of bytes to `length`, or pads it.
Tensor with_row_length(const Tensor& codes, int64_t length, int padding) {
  const int64_t rows = codes.shape()[0];
  const int64_t old_length = codes.count() / rows;
  Tensor result = Tensor::full(DType::uint8, {rows, length}, padding);
  for (int64_t row = 0; row < rows; ++row) {
    std::memcpy(&result.writable_bytes()[row * length], &codes.bytes()[row * old_length], std::min(length, old_length));
  }
  return result;
}

}  // namespace

BlockWeights::BlockWeights(const Tensor& codes, const Tensor& scales, const Tensor& zero_points,
                           std::optional<int64_t> columns)
    : codes_(codes.with_quantization({})) {
  require(is_integer(codes.dtype()) && byte_size(codes.dtype()) == 1 && codes.rank() == 3 && codes.count() > 0,
          "the quantized weights are {}, but must be blocks of 4- or 8-bit integers", codes.type());
  const Ints shape{rows(), blocks()};
  require(is_float(scales.dtype()) && scales.shape() == shape, "the scales are {}, but there are {} blocks",
          scales.type(), shape);
  require(!zero_points || zero_points.shape() == shape, "the zero points are {}, but there are {} blocks",
          zero_points.type(), shape);
  columns_ = columns.value_or(blocks() * block_size());
  require(columns_ > (blocks() - 1) * block_size() && columns_ <= blocks() * block_size(),
          "{} columns do not take {} blocks of {}", columns_, blocks(), block_size());

  const bool are_signed = is_signed(codes.dtype());
  if (are_signed) codes_ = with_top_bits_flipped(codes, bits() == 4 ? DType::uint4 : DType::uint8);
  scales_ = scales.dtype() == DType::float16 ? scales : scales.cast(DType::float32);
  if (zero_points) zero_points_ = simplest_zero_points(zero_points, are_signed ? middle_code() : 0, middle_code());
}

Tensor BlockWeights::signed_codes() const {
  return with_top_bits_flipped(codes_, bits() == 4 ? DType::int4 : DType::int8);
}

Tensor BlockWeights::float_zero_points() const {
  return zero_points_ ? zero_points_.cast(DType::float32)
                      : Tensor::full(DType::float32, scales_.shape(), middle_code());
}

Tensor BlockWeights::real() const { return real_rows(axis_range(0, rows())); }

Tensor BlockWeights::real_rows(const Ints& indices) const {
  Tensor result = Tensor::uninitialized(DType::float32, {std::ssize(indices), columns_});
  float* to = result.writable<float>().data();
  const Bytes bytes = codes_.bytes();
  const bool is_packed = bits() == 4;
  const int64_t size = block_size();
  for (const int64_t row : indices) {
    require(row >= 0 && row < rows(), "the index {} is out of range for {} rows", row, rows());
    const Tensor scales = row_of(scales_, row);
    const Tensor zeros = zero_points_ ? row_of(zero_points_, row) : Tensor();
    for (int64_t block = 0; block < blocks(); ++block) {
      const float scale = scales.values<float>()[block];
      const float zero = zeros ? zeros.values<float>()[block] : static_cast<float>(middle_code());
      const int64_t first = (row * blocks() + block) * size;
      for (int64_t i = first, end = first + std::min(size, columns_ - block * size); i < end; ++i) {
        const int code =
            is_packed ? std::to_integer<int>(bytes[i / 2]) >> (i % 2 * 4) & 15 : std::to_integer<int>(bytes[i]);
        *to++ = (static_cast<float>(code) - zero) * scale;
      }
    }
  }
  return result;
}

BlockWeights BlockWeights::with_block_size(int64_t size) const {
  if (size == block_size()) return *this;
  require(size > 0 && (blocks() == 1 || block_size() % size == 0), "blocks of {} cannot be cut into blocks of {}",
          block_size(), size);
  const int64_t count = (columns_ + size - 1) / size;
  const int64_t repeats = (block_size() + size - 1) / size;
  const auto repeated = [&](const Tensor& each) {
    return Tensor::deferred({each.dtype(), {rows(), count}}, [each, repeats, count, rows = rows(), blocks = blocks()] {
      return each.strided({rows, blocks, repeats}, {blocks, 1, 0}, 0).strided({rows, count}, {blocks * repeats, 1}, 0);
    });
  };
  BlockWeights result = *this;
  result.scales_ = repeated(scales_);
  if (zero_points_) result.zero_points_ = repeated(zero_points_);
  const Ints shape{rows(), count, size};
  if (count * size == blocks() * block_size()) {
    result.codes_ = codes_.reshaped(shape);
  } else {
    result.codes_ = Tensor::deferred({codes_.dtype(), to_shape(shape)},
                                     [codes = codes_, length = count * size, padding = middle_code()] {
                                       return with_row_length(codes.widened(), length, padding).cast(codes.dtype());
                                     });
  }
  return result;
}

bool BlockWeights::operator==(const BlockWeights& other) const {
  return columns_ == other.columns_ && codes_.shape() == other.codes_.shape() && scales_ == other.scales_ &&
         is_symmetric() == other.is_symmetric() && (is_symmetric() || zero_points_ == other.zero_points_) &&
         codes_ == other.codes_;
}

std::string to_string(const BlockWeights& weights) {
  return fmt::format("{}[{},{}] in blocks of {}", weights.codes().dtype(), weights.rows(), weights.columns(),
                     weights.block_size());
}

}  // namespace opfit

#include <algorithm>

#include "formats/common/block_weights.h"
#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"
#include "formats/onnx/import/scaling.h"

// ONNX Runtime's ops on block-quantized weights.
namespace opfit::onnx::importing {
namespace {

constexpr int64_t kInt8Accuracy = 4;  // the accuracy_level that allows 8-bit inputs

int64_t bits_of(const Node& n) {
  const int64_t bits = n.attributes.integer("bits", 4);
  require(bits == 2 || bits == 4 || bits == 8, "bits is {}; allowed are 2, 4 and 8", bits);
  return bits;
}

// Unpacks the last axis into `count` values of a byte each. Each byte holds fields of `bits` bits, the lowest first.
Value unpacked(Builder& b, Value bytes, int64_t count, int64_t bits) {
  require(bytes.dtype() == DType::uint8 && bytes.dim(-1) == (count - 1) / (8 / bits) + 1,
          "{} does not hold rows of {} values of {} bits", bytes.type(), count, bits);
  if (bits == 8) return bytes;
  Values fields;
  for (int64_t shift = 0; shift < 8; shift += bits) {
    const Value lowered = b.binary(BinaryFn::shift_right, bytes, static_cast<double>(shift));
    fields.push_back(b.binary(BinaryFn::bit_and, lowered, (1 << bits) - 1));
  }
  Shape shape = bytes.shape();
  shape.back() = shape.back() * (8 / bits);
  return b.slice(b.reshape(b.stack(fields, bytes.rank()), shape), -1, 0, count);
}

// The codes in constant bytes, whose last axis is packed. Those of 2 bits become 4 bits wide.
Tensor codes_in(const Tensor& bytes, int64_t bits) {
  require(bytes.dtype() == DType::uint8 && bytes.rank() > 0, "the packed weights are {}, not bytes", bytes.type());
  Ints shape = bytes.shape();
  shape.back() *= 8 / bits;
  if (bits != 2) return bytes.viewed_as(bits == 4 ? DType::uint4 : DType::uint8, shape);
  return Tensor::deferred({DType::uint4, to_shape(shape)}, [bytes, shape] {
    Tensor codes = Tensor::uninitialized(DType::uint4, shape);
    std::byte* to = codes.writable_bytes().data();
    for (const uint8_t four : bytes.values<uint8_t>()) {
      for (const int two : {four & 15, four >> 4}) *to++ = static_cast<std::byte>((two & 3) | (two >> 2) << 4);
    }
    return codes;
  });
}

// Given zero points, or those that packed codes have by default. Null if that is the middle of their dtype.
Tensor zero_points_or_default(Value given, const Tensor& scales, int64_t bits) {
  if (given) return given.constant();
  return bits == 2 ? Tensor::full(DType::uint8, scales.shape(), 2) : Tensor();
}

bool are_constants(const Values& values) {
  return std::ranges::all_of(values, [](Value x) { return !x || x.is_constant(); });
}

Outcome import_matmul_n_bits(Builder& b, const Node& n) {
  if (given_input(n, 4)) return refuse("its input g_idx, which reorders the blocks, cannot be carried over");
  const int64_t bits = bits_of(n);
  const int64_t rows = positive_attribute(n, "N");
  const int64_t depth = positive_attribute(n, "K");
  const int64_t block = positive_attribute(n, "block_size");
  require(block * bits % 8 == 0, "blocks of {} values of {} bits do not fill whole bytes", block, bits);
  const int64_t blocks = (depth - 1) / block + 1;

  const Value x = n.input(0);
  const Value bytes = b.reshape(n.input(1), {rows, blocks, block * bits / 8});
  const Value scales = b.reshape(n.input(2), {rows, blocks});
  Value zero_points = given_input(n, 3);
  if (zero_points) zero_points = b.reshape(zero_points, {rows, -1});
  if (zero_points && !zero_points.is_float()) zero_points = unpacked(b, zero_points, blocks, bits);

  if (!are_constants({bytes, scales, zero_points})) {
    const Value padded = dequantized_rows(b, unpacked(b, bytes, block, bits), scales,
                                          zero_points ? zero_points : b.scalar(1 << (bits - 1), DType::uint8));
    const Value weights = b.cast(b.slice(b.reshape(padded, {rows, -1}), 1, 0, depth), x.dtype());
    return plus_bias(b, b.matmul(x, b.transpose(weights, {1, 0})), given_input(n, 5));
  }
  const BlockWeights weights(codes_in(bytes.constant(), bits), scales.constant(),
                             zero_points_or_default(zero_points, scales.constant(), bits), depth);
  const bool may_round = n.attributes.integer("accuracy_level", 0) == kInt8Accuracy;
  Values inputs{b.with_rank(x, std::max(x.rank(), 2))};
  if (const Value bias = given_input(n, 5)) inputs.push_back(bias);
  const Value y = b.add(BlockMatMul{weights, may_round ? InputRounding::per_block : InputRounding::none}, inputs);
  return x.rank() == 1 ? b.squeeze(y, {0}) : y;
}

Outcome import_gather_block_quantized(Builder& b, const Node& n) {
  const Value data = n.input(0);
  const Value scales = n.input(2);
  Value zero_points = given_input(n, 3);
  if (!are_constants({data, scales, zero_points})) return refuse("its table, scales and zero points must be constants");
  BlockedTensor table{.codes = data.constant(),
                      .scales = scales.constant(),
                      .axis = resolve_axis(n.attributes.integer("quantize_axis", 1), data.rank()),
                      .block_size = positive_attribute(n, "block_size", 128)};
  if (data.dtype() == DType::uint8) {
    const int64_t bits = bits_of(n);
    require(bits == 8 || table.axis == data.rank() - 1, "packed bytes must have their blocks along the last axis");
    if (zero_points) zero_points = unpacked(b, zero_points, scales.dim(-1).value(), bits);
    require(are_constants({zero_points}), "its zero points are too many to unpack");
    table.codes = codes_in(table.codes, bits);
    table.zero_points = zero_points_or_default(zero_points, table.scales, bits);
  } else {
    require(is_four_bit(data.dtype()), "its table is {}; allowed are int4, uint4 and uint8", data.dtype());
    table.zero_points = zero_points ? zero_points.constant() : Tensor::zeros(DType::uint8, table.scales.shape());
  }
  const Gather lookup{.axis = resolve_axis(n.attributes.integer("gather_axis", 0), data.rank()), .wraps = true};
  return b.cast(b.add(lookup, {dequantized_blocks(b, table), n.input(1)}), scales.dtype());
}

}  // namespace

CheckedConverters block_ops() {
  return {
      {"com.microsoft:GatherBlockQuantized", import_gather_block_quantized,
       "bits block_size gather_axis quantize_axis"},
      {"com.microsoft:MatMulNBits", import_matmul_n_bits, "K N accuracy_level bits block_size"},
  };
}

}  // namespace opfit::onnx::importing

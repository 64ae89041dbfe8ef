#include "formats/common/nibbles.h"

#include "support/error.h"

namespace opfit {

Tensor packed_nibbles(const Tensor& tensor) {
  const Ints shape{(tensor.count() + 1) / 2};
  return Tensor::deferred({DType::uint8, to_shape(shape)}, [=] {
    Tensor packed = Tensor::zeros(DType::uint8, shape);
    uint8_t* pairs = packed.writable<uint8_t>().data();
    size_t index = 0;
    for (const uint8_t value : tensor.values<uint8_t>()) {
      pairs[index / 2] |= (value & 15) << (index % 2 * 4);
      ++index;
    }
    return packed;
  });
}

Tensor unpacked_nibbles(const Type& type, const Tensor& packed) {
  require(packed.count() == (type.count().value() + 1) / 2, "{} does not take {} bytes", type, packed.count());
  return Tensor::deferred(type, [type, packed] {
    Tensor result = Tensor::uninitialized(type);
    const std::span<int8_t> to = result.writable<int8_t>();
    const std::span<const uint8_t> from = packed.values<uint8_t>();
    const int sign = type.dtype == DType::int4 ? 8 : 0;
    for (size_t i = 0; i < to.size(); ++i)
      to[i] = static_cast<int8_t>((((from[i / 2] >> (i % 2 * 4)) & 15) ^ sign) - sign);
    return result;
  });
}

}  // namespace opfit

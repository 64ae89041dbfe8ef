#include "support/random.h"

#include <gtest/gtest.h>

#include <utility>

namespace opfit::testing {

// The standard distributions differ between libraries, so a seed would not name one case everywhere.
int64_t Random::between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
}

double Random::real(double low, double high) {
  return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53;
}

Ints Random::sizes(int64_t rank, int64_t low, int64_t high) {
  Ints result(rank);
  for (int64_t& size : result) size = between(low, high);
  return result;
}

Ints Random::axes(int rank) {
  const int64_t mask = between(1, (int64_t{1} << rank) - 1);
  Ints result;
  for (int axis = 0; axis < rank; ++axis) {
    if ((mask >> axis & 1) != 0) result.push_back(axis);
  }
  return result;
}

Perm Random::perm(int rank) {
  Ints axes = axis_range(0, rank);
  for (int i = rank - 1; i > 0; --i) std::swap(axes[i], axes[between(0, i)]);
  return Perm(axes);
}

Encoding Random::quantized(DType dtype) {
  const int64_t levels = highest(dtype) - lowest(dtype) + 1;
  const int64_t middle = lowest(dtype) + levels / 2;
  const auto scale = static_cast<float>(real(4, 12) / static_cast<double>(levels));
  return {dtype, Quantization::per_tensor(scale, byte_size(dtype) == 1 ? middle + between(-30, 30) : middle)};
}

Tensor Random::tensor(const Type& type, double low, double high) {
  if (type.is_quantized()) {
    low = static_cast<double>(lowest(type.dtype));
    high = static_cast<double>(highest(type.dtype));
  } else if (type.dtype == DType::boolean) {
    low = 0;
    high = 1;
  } else if (is_integer(type.dtype) && !is_signed(type.dtype)) {
    low = std::max(low, 0.0);
  }
  Tensor result = Tensor::uninitialized(DType::float64, to_ints(type.shape));
  for (double& value : result.writable<double>()) {
    value = is_float(type.dtype) ? real(low, high)
                                 : static_cast<double>(between(static_cast<int64_t>(low), static_cast<int64_t>(high)));
  }
  return result.cast(type.dtype).with_quantization(type.quantization);
}

Tensor Random::floats(const Ints& shape, double low, double high) {
  return tensor({DType::float32, to_shape(shape)}, low, high);
}

void for_random_cases(int count, const std::function<void(Random&)>& check) {
  for (int seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("case {}", seed));
    Random random(seed);
    try {
      check(random);
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

}  // namespace opfit::testing

#include "ops/sizes.h"

#include <numeric>

#include "ops/define.h"
#include "ops/rules.h"

namespace opfit {

const OpInfo Dims::info =
    define<Dims>({.name = "Dims", .category = OpCategory::special, .min_inputs = 0, .max_inputs = 0});
const OpInfo AsDim::info = define<AsDim>({.name = "AsDim", .category = OpCategory::special, .defines_symbols = true});
const OpInfo ShapeOf::info = define<ShapeOf>({.name = "ShapeOf", .category = OpCategory::special});
const OpInfo Iota::info =
    define<Iota>({.name = "Iota", .category = OpCategory::special, .min_inputs = 0, .max_inputs = 0});

Type Dims::infer(const Types&) const {
  require(element_count(shape) == std::ssize(values), "{} sizes cannot take the shape {}", values.size(), shape);
  Type y{dtype, to_shape(shape)};
  rules::require_number(y);
  return y;
}

Tensor Dims::run(const Tensors&, const Type&) const { return Tensor::of_ints(to_ints(values), dtype).reshaped(shape); }

Type AsDim::infer(const Types& in) const {
  const Type& x = in[0];
  require(is_integer(x.dtype) && !x.is_quantized() && may_equal(x.count(), 1), "a size must be one integer, not {}", x);
  return x;
}

Tensor AsDim::run(const Tensors& in, const Type&) const { return in[0]; }

Type ShapeOf::infer(const Types& in) const {
  rules::require_index(dtype);
  return {dtype, {in[0].rank()}};
}

Tensor ShapeOf::run(const Tensors& in, const Type&) const { return Tensor::of_ints(in[0].shape(), dtype); }

Type Iota::infer(const Types&) const {
  Type y{dtype, {count}};
  rules::require_not_negative(y.shape, "the length of a range");
  rules::require_number(y);
  return y;
}

Tensor Iota::run(const Tensors&, const Type&) const {
  Tensor y = Tensor::uninitialized(DType::int64, {count.value()});
  const std::span<int64_t> values = y.writable<int64_t>();
  std::iota(values.begin(), values.end(), int64_t{0});
  return y.cast(dtype);
}

}  // namespace opfit

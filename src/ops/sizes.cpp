#include "ops/sizes.h"

#include <numeric>

#include "ops/define.h"
#include "ops/rules.h"

namespace opfit {

const OpInfo Dims::info = define<Dims>({.name = "Dims", .nature = Nature::special, .min_inputs = 0, .max_inputs = 0});
const OpInfo AsDim::info = define<AsDim>({.name = "AsDim", .nature = Nature::special, .defines_symbols = true});
const OpInfo ShapeOf::info = define<ShapeOf>({.name = "ShapeOf", .nature = Nature::special});
const OpInfo Iota::info = define<Iota>({.name = "Iota", .nature = Nature::special, .min_inputs = 0, .max_inputs = 0});

Type Dims::infer(const Types&) const {
  require(element_count(shape) == std::ssize(values), "{} sizes cannot take the shape {}", values.size(), shape);
  Type y{kind, to_shape(shape)};
  rules::require_number(y);
  return y;
}

Tensor Dims::run(const Tensors&, const Type&) const { return Tensor::of_ints(to_ints(values), kind).reshaped(shape); }

Type AsDim::infer(const Types& in) const {
  const Type& x = in[0];
  require(is_integer(x.kind) && !x.is_quantized() && may_equal(x.count(), 1), "a size must be one integer, not {}", x);
  return x;
}

Tensor AsDim::run(const Tensors& in, const Type&) const { return in[0]; }

Type ShapeOf::infer(const Types& in) const {
  rules::require_index(kind);
  return {kind, {in[0].rank()}};
}

Tensor ShapeOf::run(const Tensors& in, const Type&) const { return Tensor::of_ints(in[0].shape(), kind); }

Type Iota::infer(const Types&) const {
  Type y{kind, {count}};
  rules::require_not_negative(y.shape, "the length of a range");
  rules::require_number(y);
  return y;
}

Tensor Iota::run(const Tensors&, const Type&) const {
  Tensor y = Tensor::uninitialized(Kind::int64, {count.value()});
  const std::span<int64_t> values = y.writable<int64_t>();
  std::iota(values.begin(), values.end(), int64_t{0});
  return y.cast(kind);
}

}  // namespace opfit

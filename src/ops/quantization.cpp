#include "ops/quantization.h"

#include "ops/define.h"
#include "ops/rules.h"

namespace opfit {

const OpInfo Quantize::info = define<Quantize>({.name = "Quantize", .category = OpCategory::special});
const OpInfo Dequantize::info = define<Dequantize>({.name = "Dequantize", .category = OpCategory::special});
const OpInfo Reinterpret::info = define<Reinterpret>({.name = "Reinterpret", .category = OpCategory::special});

namespace {

Type encoded(const Type& x, DType dtype, const Quantization& quantization) {
  require(is_integer(dtype) && is_computable(dtype), "quantized values are stored as integers, not as {}", dtype);
  const int64_t scales = std::ssize(quantization.scales);
  require(scales == std::ssize(quantization.zero_points), "there are {} scales but {} zero points", scales,
          quantization.zero_points.size());
  if (quantization.is_per_axis()) {
    rules::require_axis(quantization.axis, x);
    require(may_equal(x.shape[quantization.axis], scales), "there are {} scales for axis {} of {}", scales,
            quantization.axis, x);
  } else {
    require(scales <= 1, "there are {} scales but no axis for them", scales);
  }
  return {dtype, x.shape, quantization};
}

}  // namespace

Type Quantize::infer(const Types& in) const {
  require(in[0].dtype == DType::float32 || in[0].is_quantized(), "the input is {}, but must be float32 or quantized",
          in[0]);
  require(!to.quantization.empty(), "no scale is given");
  return encoded(in[0], to.dtype, to.quantization);
}

Tensor Quantize::run(const Tensors& in, const Type&) const { return in[0].converted(to); }

Type Dequantize::infer(const Types& in) const {
  require(in[0].is_quantized(), "the input is {}, which is not quantized", in[0]);
  return in[0].dequantized();
}

Tensor Dequantize::run(const Tensors& in, const Type&) const { return in[0].real(); }

Type Reinterpret::infer(const Types& in) const { return encoded(in[0], in[0].dtype, quantization); }

Tensor Reinterpret::run(const Tensors& in, const Type&) const { return in[0].with_quantization(quantization); }

}  // namespace opfit

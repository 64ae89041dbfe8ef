#include <algorithm>
#include <cmath>

#include "debug/probe/forms.h"

namespace opfit::probing {

bool is_quantized_dtype(DType dtype) { return dtype == DType::int8 || dtype == DType::uint8 || dtype == DType::int16; }

Encoding SampleBuilder::encoding() const { return between(-8, 8); }

Encoding SampleBuilder::between(double low, double high) const {
  if (!is_quantized_dtype(set.dtype)) return {set.dtype};
  if (set.dtype == DType::int16) {
    return {set.dtype, Quantization::per_tensor(static_cast<float>(std::max(-low, high) / 32768), 0)};
  }
  const double scale = (high - low) / 256;
  return {set.dtype,
          Quantization::per_tensor(static_cast<float>(scale), lowest(set.dtype) - std::llround(low / scale))};
}

Value SampleBuilder::tensor() {
  Shape shape{set.batch, set.height, set.width, set.depth};
  shape.insert(shape.begin(), set.rank - 4, 1);
  if (set.dynamic_axis >= 0) shape[set.dynamic_axis] = Dim::input_symbol("size");
  return tensor(shape);
}

Value SampleBuilder::image(int64_t height, int64_t width) {
  return tensor(spatial_shape(set.batch, set.depth, {height, width}, format().channels_last));
}

Value SampleBuilder::weights(const Shape& shape, bool per_channel) {
  constexpr float kScale = 1.0F / 128;
  const Ints sizes = to_ints(shape);
  require(!per_channel || set.dtype == DType::int8 || set.dtype == DType::int16,
          "only int8 weights have a scale per channel");
  if (!is_quantized_dtype(set.dtype)) return constant(Tensor::full(set.dtype, sizes, 2));
  if (set.dtype == DType::uint8) {
    return constant(Tensor::full(DType::uint8, sizes, 130).with_quantization(Quantization::per_tensor(kScale, 128)));
  }
  Floats scales(per_channel ? sizes[0] : 1, kScale);
  scales[0] /= 2;
  return constant(
      Tensor::full(DType::int8, sizes, 2).with_quantization(Quantization::per_axis(scales, Ints(scales.size(), 0), 0)));
}

Values SampleBuilder::with_bias(Value x, Value weights) {
  if (!format().probing->layers_take_bias) return {x, weights};
  const Ints channels{weights.dim(0).value()};
  if (!weights.is_quantized()) return {x, weights, constant(Tensor::zeros(set.dtype, channels))};
  Floats scales = weights.quantization().scales;
  for (float& scale : scales) scale *= x.quantization().scale();
  const Tensor zeros = Tensor::zeros(set.dtype == DType::int16 ? DType::int64 : DType::int32, channels);
  return {x, weights, constant(zeros.with_quantization(Quantization::per_axis(scales, Ints(scales.size(), 0), 0)))};
}

}  // namespace opfit::probing

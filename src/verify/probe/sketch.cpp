#include <algorithm>
#include <cmath>

#include "verify/probe/forms.h"

namespace opfit::probing {

bool is_quantized_kind(Kind kind) { return kind == Kind::int8 || kind == Kind::uint8 || kind == Kind::int16; }

Encoding Sketch::encoding() const { return between(-8, 8); }

Encoding Sketch::between(double low, double high) const {
  if (!is_quantized_kind(set.kind)) return {set.kind};
  if (set.kind == Kind::int16) {
    return {set.kind, Quantization::per_tensor(static_cast<float>(std::max(-low, high) / 32768), 0)};
  }
  const double scale = (high - low) / 256;
  return {set.kind, Quantization::per_tensor(static_cast<float>(scale), lowest(set.kind) - std::llround(low / scale))};
}

Value Sketch::tensor() {
  Shape shape{set.batch, set.height, set.width, set.depth};
  shape.insert(shape.begin(), set.rank - 4, 1);
  if (set.dynamic_axis >= 0) shape[set.dynamic_axis] = Dim::input_symbol("size");
  return tensor(shape);
}

Value Sketch::image(int64_t height, int64_t width) {
  return tensor(spatial_shape(set.batch, set.depth, {height, width}, format().channels_last));
}

Value Sketch::weights(const Shape& shape, bool per_channel) {
  constexpr float kScale = 1.0F / 128;
  const Ints sizes = to_ints(shape);
  require(!per_channel || set.kind == Kind::int8 || set.kind == Kind::int16,
          "only int8 weights have a scale per channel");
  if (!is_quantized_kind(set.kind)) return constant(Tensor::full(set.kind, sizes, 2));
  if (set.kind == Kind::uint8) {
    return constant(Tensor::full(Kind::uint8, sizes, 130).with_quantization(Quantization::per_tensor(kScale, 128)));
  }
  Floats scales(per_channel ? sizes[0] : 1, kScale);
  scales[0] /= 2;
  return constant(
      Tensor::full(Kind::int8, sizes, 2).with_quantization(Quantization::per_axis(scales, Ints(scales.size(), 0), 0)));
}

Values Sketch::with_bias(Value x, Value weights) {
  if (format().dialect == Dialect::openvino) return {x, weights};
  const Ints channels{weights.dim(0).value()};
  if (!weights.is_quantized()) return {x, weights, constant(Tensor::zeros(set.kind, channels))};
  Floats scales = weights.quantization().scales;
  for (float& scale : scales) scale *= x.quantization().scale();
  const Tensor zeros = Tensor::zeros(set.kind == Kind::int16 ? Kind::int64 : Kind::int32, channels);
  return {x, weights, constant(zeros.with_quantization(Quantization::per_axis(scales, Ints(scales.size(), 0), 0)))};
}

}  // namespace opfit::probing

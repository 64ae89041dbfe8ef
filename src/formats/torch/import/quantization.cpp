#include <cmath>

#include "formats/torch/import/call.h"

// The pairs of quantize and dequantize ops that PyTorch's convert_pt2e puts around float ops.
namespace opfit::torch {
namespace {

Quantization quantization_of(Call& c, DType stored) {
  Quantization found;
  if (c.has("scales")) {
    const Value x = c.self();
    const int axis = resolve_axis(c.integer("axis"), x.rank());
    Floats scales = c.tensor("scales").constant().floats();
    Ints zero_points = c.has("zero_points") ? c.tensor("zero_points").constant().ints() : Ints(scales.size(), 0);
    require(x.dim(axis) == std::ssize(scales) && zero_points.size() == scales.size(),
            "its scales and zero points do not suit axis {} of {}", axis, x.type());
    found = Quantization::per_axis(std::move(scales), std::move(zero_points), axis);
  } else {
    found = Quantization::per_tensor(static_cast<float>(c.number("scale")), c.integer("zero_point"));
  }
  require(is_integer(stored), "it stores {}; only integers are allowed", stored);
  for (const float scale : found.scales) require(std::isfinite(scale) && scale > 0, "a scale is {}", scale);
  for (const int64_t zero : found.zero_points) {
    require(zero >= lowest(stored) && zero <= highest(stored), "the zero point {} is no {}", zero, stored);
  }
  return found;
}

Outcome import_quantize(Builder& b, Call& c) {
  const Quantization quantization = quantization_of(c, c.dtype());
  Value x = b.cast(c.self(), DType::float32);
  const auto real_value_of = [&](int64_t stored) {
    Floats values;
    for (size_t i = 0; i < quantization.scales.size(); ++i) {
      values.push_back(quantization.scales[i] *
                       (static_cast<float>(stored) - static_cast<float>(quantization.zero_points[i])));
    }
    const Value all = b.constant(Tensor::of_floats(values));
    return quantization.is_per_axis() ? b.along_axis(all, quantization.axis, x.rank()) : b.reshape(all, {});
  };
  if (const int64_t low = c.integer("quant_min"); low > lowest(c.dtype())) x = b.maximum(x, real_value_of(low));
  if (const int64_t high = c.integer("quant_max"); high < highest(c.dtype())) x = b.minimum(x, real_value_of(high));
  return b.add(Reinterpret{}, b.add(Quantize{{c.dtype(), quantization}}, x));
}

Outcome import_dequantize(Builder& b, Call& c) {
  c.ignore({"quant_min", "quant_max", "out_dtype"});
  return b.dequantize(b.add(Reinterpret{quantization_of(c, c.self().dtype())}, c.self()));
}

}  // namespace

Converters quantization_ops() {
  return {
      {"quantized_decomposed.dequantize_per_channel quantized_decomposed.dequantize_per_tensor", import_dequantize},
      {"quantized_decomposed.quantize_per_channel quantized_decomposed.quantize_per_tensor", import_quantize},
  };
}

}  // namespace opfit::torch

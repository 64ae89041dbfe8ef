#include "quantized.h"

#include <algorithm>
#include <cmath>

#include "engine/engine.h"
#include "ops/builder.h"

namespace opfit::testing {
namespace {

struct Extent {
  float low = -1e-2F;
  float high = 1e-2F;

  void cover(const Tensor& tensor) {
    for (const float value : tensor.floats()) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }

  Encoding encoding(DType dtype) const {
    if (dtype == DType::int16) return {dtype, Quantization::per_tensor(std::max(-low, high) / 32767, 0)};
    const float scale = (high - low) / 255;
    return {dtype, Quantization::per_tensor(scale, lowest(dtype) + std::lround(-low / scale))};
  }
};

Value quantized_constant(Builder& b, const Tensor& tensor, DType dtype) {
  Extent extent;
  extent.cover(tensor);
  return b.constant(tensor.converted(extent.encoding(dtype)));
}

// As converters store them: uint8 with one scale, or else symmetric int8, with a scale for each channel of a Conv.
void quantize_weights(Builder& b, const Node& node, Values& inputs, DType dtype) {
  if (inputs[1].is_constant() && dtype == DType::uint8) {
    inputs[1] = quantized_constant(b, inputs[1].constant(), dtype);
  } else if (inputs[1].is_constant()) {
    const Tensor weights = inputs[1].constant();
    const Floats values = weights.floats();
    Floats scales(node.as<Conv>() ? weights.shape()[0] : 1, 1e-4F);
    for (size_t i = 0; i < values.size(); ++i) {
      float& scale = scales[i * scales.size() / values.size()];
      scale = std::max(scale, std::abs(values[i]) / 127);
    }
    inputs[1] = b.constant(weights.converted({DType::int8, Quantization::per_axis(scales, Ints(scales.size(), 0), 0)}));
  }
  if (inputs.size() < 3) return;
  Floats scales = inputs[1].quantization().scales;
  for (float& scale : scales) scale *= inputs[0].quantization().scale();
  inputs[2] = b.constant(inputs[2].constant().converted({dtype == DType::int16 ? DType::int64 : DType::int32,
                                                         Quantization::per_axis(scales, Ints(scales.size(), 0), 0)}));
}

}  // namespace

Graph quantized_twin(const Graph& graph, DType dtype, std::vector<Tensors>& samples) {
  ValueMap<Extent> extents;
  const Engine engine(graph, {.threads = 1, .tuned = false});
  for (const Tensors& sample : samples)
    engine.run(sample, [&](Value value, const Tensor& tensor) { extents[value].cover(tensor); });

  Builder builder;
  Values inputs;
  for (const Port& port : graph.inputs()) {
    Type type = port.value.type();
    if (port.value.is_float()) type = type.with_encoding(extents[port.value].encoding(dtype));
    for (Tensors& sample : samples) sample[inputs.size()] = sample[inputs.size()].converted(type.encoding());
    inputs.push_back(builder.input(type, port.name));
  }
  return builder.finish(builder.translate(graph, inputs, [&](Builder& b, const Node& node, Values operands) {
    if (!node.output().is_float()) return b.copy(node, operands);
    if (node.as<Conv>() || node.as<ConvTranspose>() || node.as<MatMul>()) quantize_weights(b, node, operands, dtype);
    const Node* user = node.output().only_user();
    const Encoding result = extents[user && user->as<Clip>() ? user->output() : node.output()].encoding(dtype);
    for (Value& operand : operands) {
      if (operand.is_float()) operand = quantized_constant(b, operand.constant(), dtype);
      if (node.as<Concat>()) operand = b.convert(operand, result);
    }
    const bool keeps_encoding = node.as<Clip>() || node.as<Pool>() || node.as<Resize>();
    return b.add_all(node.op, operands, keeps_encoding ? Encoding{} : result);
  }));
}

}  // namespace opfit::testing

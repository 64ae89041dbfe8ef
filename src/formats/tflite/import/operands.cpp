#include "formats/tflite/import/operands.h"

namespace opfit::tflite::importing {

Encoding result_of(const Node& n) { return n.output().is_quantized() ? n.output().encoding() : Encoding(); }

Value reinterpreted(Builder& b, Value x, const Quantization& quantization) {
  return x.quantization() == quantization ? x : b.add(Reinterpret{quantization}, x);
}

Value stored_input(Builder& b, const Node& n, size_t index) {
  return reinterpreted(b, n.input(index), n.output().quantization());
}

Value activated(Builder& b, Value x, const std::string& function) {
  if (function == "NONE") return x;
  if (function == "RELU") return b.relu(x);
  if (function == "RELU6") return b.clip(x, 0, 6);
  if (function == "RELU_N1_TO_1") return b.clip(x, -1, 1);
  require(function == "TANH", "the activation {} is not supported", function);
  return b.unary(UnaryFn::tanh, x);
}

Value fused(Builder& b, const Node& n, Value x) {
  const std::string function = n.attributes.text(kActivation, "NONE");
  require(function != "TANH", "its fused activation is TANH, which LiteRT's kernels for this op do not apply");
  return activated(b, x, function);
}

Value hybrid_weights(Builder& b, Value weights) {
  if (!weights.is_quantized()) return b.cast(weights, DType::float32);
  if (weights.dtype() != DType::uint8) return weights;
  Quantization symmetric = weights.quantization();
  symmetric.zero_points.assign(symmetric.scales.size(), 0);
  return reinterpreted(b, b.cast(reinterpreted(b, weights, {}), DType::int8), symmetric);
}

Window padded(const Window& window, const std::string& padding, Value x, const Ints& kernel) {
  require(x.rank() == window.rank() + 2, "its input has rank {}, not {}", x.rank(), window.rank() + 2);
  require(std::ssize(kernel) == window.rank(), "its kernel {} does not have {} axes", kernel, window.rank());
  for (const Ints* sizes : {&window.strides, &window.dilations, &kernel}) {
    for (const int64_t size : *sizes)
      require(size > 0, "strides, dilations and kernel sizes must be positive, not {}", size);
  }
  return padding == "SAME" ? window.same(spatial_part(x.shape(), true), kernel) : window;
}

Ints kernel_of(Value weights) {
  require(weights.rank() >= 3, "its weights have rank {}", weights.rank());
  return to_ints(spatial_part(weights.shape(), true));
}

}  // namespace opfit::tflite::importing

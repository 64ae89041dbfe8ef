#include "debug/probe/forms.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/tflite.h"
#include "support/words.h"

namespace opfit::probing {
namespace {

struct Native {
  Dialect dialect;
  std::string_view ops;
  std::vector<Shape> inputs;
  std::vector<Shape> outputs;
  Attributes attributes;
  Tensors operands;  // constants, after the inputs
  bool compares = false;
};

std::vector<Native> natives() {
  const Dialect tflite = tflite::kDialect;
  const Dialect onnx = onnx::kDialect;
  const Shape whole{1, 2, 2, 4};
  const Shape half{1, 2, 2, 2};
  const Shape row{1, 2, 4};
  const Shape bare{2, 2, 4};
  const Tensor first = Tensor::scalar(DType::int32, 0);
  const Tensor last = Tensor::scalar(DType::int32, 3);
  const Tensor ones = Tensor::full(DType::float32, {2}, 1);
  return {
      {tflite, "NEG, SQUARE, RELU_0_TO_1", {whole}, {whole}},
      {tflite, "DIV", {whole, whole}, {whole}},
      {tflite, "EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL", {whole, whole}, {whole}, {}, {}, true},
      {tflite, "SPLIT", {whole}, {half, half}, {{"num_splits", 2}}, {last}},
      {tflite, "SPLIT_V", {whole}, {half, half}, {{"num_splits", 2}}, {Tensor::of_ints({2, 2}, DType::int32), last}},
      {tflite, "UNPACK", {whole}, {row, row}, {{"num", 2}, {"axis", 1}}},
      {tflite, "PACK", {row, row}, {whole}, {{"values_count", 2}, {"axis", 1}}},
      {tflite, "SQUEEZE", {whole}, {bare}, {{"squeeze_dims", Ints{0}}}},
      {tflite, "EXPAND_DIMS", {bare}, {whole}, {}, {first}},
      {onnx, "Identity, Reciprocal", {whole}, {whole}},
      {onnx, "Greater", {whole, whole}, {whole}, {}, {}, true},
      {onnx, "Flatten", {whole}, {{1, 16}}},
      {onnx, "Squeeze", {whole}, {bare}},
      {onnx, "GlobalMaxPool", {whole}, {{1, 2, 1, 1}}},
      {onnx, "BatchNormalization", {whole}, {whole}, {}, {ones, ones, ones, ones}},
      {onnx, "InstanceNormalization", {whole}, {whole}, {}, {ones, ones}},
      {onnx, "Split", {whole}, {half, half}, {{"axis", 3}}, {Tensor::of_ints({2, 2})}},
      {onnx, "Unsqueeze", {bare}, {whole}, {}, {Tensor::of_ints({0})}},
  };
}

Values emit(SampleBuilder& s, const Native& native, const std::string& op) {
  constexpr int kFirstOpsetWithOperands = 13;
  require(s.format().dialect == native.dialect, "the op is another format's");
  if (native.dialect == onnx::kDialect && !native.operands.empty()) {
    const bool has_weights = is_float(native.operands[0].dtype());
    const int opset = s.options().opset;
    require(has_weights ? is_float(s.set.dtype) : opset == 0 || opset >= kFirstOpsetWithOperands,
            "ONNX lacks this form");
  }
  Values inputs;
  for (const Shape& shape : native.inputs) inputs.push_back(s.tensor(shape));
  for (const Tensor& operand : native.operands) inputs.push_back(s.constant(operand));
  if (op == "SPLIT") std::swap(inputs[0], inputs[1]);
  Types outputs;
  const Encoding result = native.compares ? Encoding{DType::boolean} : s.encoding();
  for (const Shape& shape : native.outputs) outputs.push_back(Type{.shape = shape}.with_encoding(result));
  return s.emit_node(op, inputs, outputs, native.attributes).outputs;
}

}  // namespace

void add_native_forms(std::vector<Form>& forms) {
  for (const Native& native : natives()) {
    for (const std::string& op : split_list(native.ops)) {
      forms.push_back({[=](SampleBuilder& s) { return emit(s, native, op); }});
    }
  }
}

}  // namespace opfit::probing

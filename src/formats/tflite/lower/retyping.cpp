#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {
namespace {

// Applies the node's op to retyped inputs, and converts the results back to their original encodings.
Outcome recomputed(Lowering& b, const Node& n, const Values& inputs, const Encoding& result = {}) {
  if (inputs == n.inputs) return Outcome::no_match();
  Values outputs = b.add_all(n.op, inputs, result);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = b.convert(outputs[i], n.output(i).encoding());
  return outputs;
}

// Newer kernels take int8 but not uint8.
Outcome in_int8(Lowering& b, const Node& n) {
  Values inputs = n.inputs;
  for (Value& input : inputs) {
    if (is_among(input.type(), kQUint8)) input = b.convert(input, shifted_to(DType::int8, input.encoding()));
  }
  Encoding result = n.result_encoding();
  if (result.dtype != DType::uint8) return recomputed(b, n, inputs, result);
  result = shifted_to(DType::int8, result);
  if (inputs != n.inputs) return recomputed(b, n, inputs, result);
  if (n.outputs.size() != 1 || n.op.traits().category != OpCategory::arithmetic) return Outcome::no_match();
  return b.convert(b.add(n.op, inputs, result), n.output().encoding());
}

Outcome in_float(Lowering& b, const Node& n) {
  Values inputs = n.inputs;
  for (Value& input : inputs) input = b.dequantize(input);
  return recomputed(b, n, inputs);
}

// The nearest dtype that most kernels take and that represents every value. float64 has none, and is returned
// unchanged.
DType computing_dtype(DType dtype) {
  if (is_float(dtype)) return dtype == DType::float64 ? dtype : DType::float32;
  if (dtype == DType::uint32) return DType::int64;
  return byte_size(dtype) < 4 ? DType::int32 : dtype;
}

Outcome in_computing_dtype(Lowering& b, const Node& n) {
  Values inputs = n.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_condition = i == 0 && n.as<Select>();
    if (is_condition || inputs[i].is_quantized()) continue;
    inputs[i] = b.cast(inputs[i], computing_dtype(inputs[i].dtype()));
  }
  return recomputed(b, n, inputs);
}

}  // namespace

LoweringPatterns retyping_patterns() {
  LoweringPatterns list;
  for (const OpInfo* op : {&Unary::info,         &Clip::info,      &Binary::info,    &Select::info,
                           &Transpose::info,     &Slice::info,     &Concat::info,    &Pad::info,
                           &Broadcast::info,     &Tile::info,      &Gather::info,    &DepthToSpace::info,
                           &SpaceToDepth::info,  &GatherND::info,  &ScatterND::info, &TopK::info,
                           &Reduce::info,        &ArgReduce::info, &CumSum::info,    &Softmax::info,
                           &Normalize::info,     &MatMul::info,    &Conv::info,      &Pool::info,
                           &ConvTranspose::info, &Resize::info,    &Lrn::info,       &NonMaxSuppression::info}) {
    for (const auto retype : {in_int8, in_float, in_computing_dtype}) list.push_back({op, retype});
  }
  return list;
}

}  // namespace opfit::tflite::patterns

#include "formats/tflite/lower/families.h"

namespace opfit::tflite::spell {
namespace {

// The node's op on other inputs, with its results converted back.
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
    if (is_among(input.type(), kQUint8)) input = b.convert(input, shifted_to(Kind::int8, input.encoding()));
  }
  Encoding result = n.result_encoding();
  if (result.kind != Kind::uint8) return recomputed(b, n, inputs, result);
  result = shifted_to(Kind::int8, result);
  if (inputs != n.inputs) return recomputed(b, n, inputs, result);
  if (n.outputs.size() != 1 || n.op.traits().nature != Nature::arithmetic) return Outcome::no_match();
  return b.convert(b.add(n.op, inputs, result), n.output().encoding());
}

Outcome in_float(Lowering& b, const Node& n) {
  Values inputs = n.inputs;
  for (Value& input : inputs) input = b.dequantize(input);
  return recomputed(b, n, inputs);
}

// The nearest kind that most kernels take. It holds every value, so float64, which none takes, stays as it is.
Kind computing_kind(Kind kind) {
  if (is_float(kind)) return kind == Kind::float64 ? kind : Kind::float32;
  if (kind == Kind::uint32) return Kind::int64;
  return byte_size(kind) < 4 ? Kind::int32 : kind;
}

Outcome in_computing_kind(Lowering& b, const Node& n) {
  Values inputs = n.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_condition = i == 0 && n.as<Select>();
    if (is_condition || inputs[i].is_quantized()) continue;
    inputs[i] = b.cast(inputs[i], computing_kind(inputs[i].kind()));
  }
  return recomputed(b, n, inputs);
}

}  // namespace

Spellings retyping_spellings() {
  Spellings list;
  for (const OpInfo* op : {&Unary::info,         &Clip::info,      &Binary::info,    &Select::info,
                           &Transpose::info,     &Slice::info,     &Concat::info,    &Pad::info,
                           &Broadcast::info,     &Tile::info,      &Gather::info,    &DepthToSpace::info,
                           &SpaceToDepth::info,  &GatherND::info,  &ScatterND::info, &TopK::info,
                           &Reduce::info,        &ArgReduce::info, &CumSum::info,    &Softmax::info,
                           &Normalize::info,     &MatMul::info,    &Conv::info,      &Pool::info,
                           &ConvTranspose::info, &Resize::info,    &Lrn::info,       &NonMaxSuppression::info}) {
    for (const auto retype : {in_int8, in_float, in_computing_kind}) list.push_back({op, retype});
  }
  return list;
}

}  // namespace opfit::tflite::spell

#include "ops/attention.h"

#include "formats/onnx/lower/emit.h"

namespace opfit::onnx {
namespace {

constexpr int kFusedOpset = 23;

Value emit_fused(Lowering& b, std::string_view type, const Values& inputs, const Type& output, Attributes attributes) {
  return needing(b, kFusedOpset, type, emit(b, type, inputs, output, std::move(attributes)));
}

Outcome lower_attention(Lowering& b, const Attention& op, const Node& n) {
  return emit_fused(b, "Attention", n.inputs, n.output().type(), {{"scale", op.scale}});
}

Outcome lower_rotary(Lowering& b, const Rotary& op, const Node& n) {
  const Value x = n.input(0);
  if (!op.heads_last) return emit_fused(b, "RotaryEmbedding", n.inputs, x.type(), {});
  const Value flat = b.reshape(x, {x.dim(0), x.dim(1), x.dim(2) * x.dim(3)});
  const Value y =
      emit_fused(b, "RotaryEmbedding", {flat, n.input(1), n.input(2)}, flat.type(), {{"num_heads", x.dim(2).value()}});
  return b.reshape(y, x.shape());
}

Value emit_rms_norm(Lowering& b, const Node& norm, Value gain) {
  return emit_fused(b, "RMSNormalization", {norm.input(0), gain}, norm.output().type(),
                    {{"axis", -1}, {"epsilon", norm.as<RmsNormalize>()->epsilon}});
}

Outcome lower_rms_norm(Lowering& b, const RmsNormalize&, const Node& n) {
  return emit_rms_norm(b, n, b.full({n.output().dim(-1)}, 1));
}

Outcome lower_rms_norm_with_gain(Lowering& b, const Binary& op, const Node& n) {
  for (const int side : {0, 1}) {
    const Value x = n.input(side);
    const Value gain = n.input(1 - side);
    if (op.fn != BinaryFn::mul || !made_only_for_user<RmsNormalize>(x) || !gain.is_constant()) continue;
    if (gain.dim(-1) == x.dim(-1) && gain.type().count() == x.dim(-1))
      return emit_rms_norm(b, *x.producer(), b.reshape(gain, {x.dim(-1)}));
  }
  return Outcome::no_match();
}

}  // namespace

LoweringPatterns attention_patterns() {
  return {lowering_pattern<Attention, lower_attention>(), lowering_pattern<Rotary, lower_rotary>(),
          lowering_pattern<Binary, lower_rms_norm_with_gain>(), lowering_pattern<RmsNormalize, lower_rms_norm>()};
}

}  // namespace opfit::onnx

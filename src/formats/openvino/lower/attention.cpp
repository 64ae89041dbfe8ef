#include "ops/attention.h"

#include "formats/openvino/lower/patterns.h"

namespace opfit::openvino {
namespace {

// In the very layers that the CPU device looks for. It then drops them, and reads each head once from the state.
Value repeated_heads(Lowering& b, Value x, Dim heads) {
  if (x.dim(1) == heads) return x;
  const int64_t repeats = floor_div(heads, x.dim(1)).value();
  Shape shape{x.dim(0), x.dim(1), 1, x.dim(2), x.dim(3)};
  const Value once = emit(b, {"Unsqueeze"}, {x, b.ints({2})}, x.type().with_shape(shape));
  shape[2] = repeats;
  const Value many = emit(b, {"Broadcast", 3}, {once, b.ints({1, 1, repeats, 1, 1})}, x.type().with_shape(shape),
                          {{"mode", "bidirectional"}});
  return emit(b, {"Reshape"}, {many, b.ints({0, heads.value(), -1, x.dim(3).value()})},
              x.type().with_shape({x.dim(0), heads, x.dim(2), x.dim(3)}), {{"special_zero", true}});
}

Outcome lower_attention(Lowering& b, const Attention& op, const Node& n) {
  const Value query = n.input(0);
  if (op.zeroes_blind_rows) return refuse("OpenVINO gives NaN for a query that sees no key");
  if (n.input(1).dim(1) != query.dim(1) && !b.options().holds_caches)
    return refuse("ScaledDotProductAttention has no grouped heads");
  const Value bias = n.optional_input(3) ? n.input(3) : b.scalar(0);
  const Values inputs{query, repeated_heads(b, n.input(1), query.dim(1)), repeated_heads(b, n.input(2), query.dim(1)),
                      bias, b.scalar(op.scale)};
  return emit(b, {"ScaledDotProductAttention", 13}, inputs, n.output().type(), {{"causal", false}});
}

// IR has no such layer, but OpenVINO's devices fuse this form into a kernel of their own.
Outcome lower_rotary(Lowering& b, const Rotary& op, const Node& n) {
  if (op.heads_last) return Outcome::no_match();
  const Value x = n.input(0);
  return rotated(b, x, x.dim(3), b.unsqueeze(n.input(1), {1}), b.unsqueeze(n.input(2), {1}), false);
}

}  // namespace

LoweringPatterns attention_patterns() {
  return {lowering_pattern<Attention, lower_attention>(), lowering_pattern<Rotary, lower_rotary>()};
}

}  // namespace opfit::openvino

#include "formats/onnx/lower/attention.h"

#include <algorithm>

#include "formats/onnx/lower/emit.h"
#include "formats/onnx/onnx.h"
#include "ops/attention.h"

namespace opfit::onnx {
namespace {

constexpr int kFusedOpset = 23;

Value emit_fused(Lowering& b, std::string_view type, const Values& inputs, const Type& output, Attributes attributes) {
  return needing(b, kFusedOpset, type, emit(b, type, inputs, output, std::move(attributes)));
}

Outcome lower_attention(Lowering& b, const Attention& op, const Node& n) {
  return emit_fused(b, "Attention", n.inputs, n.output().type(), {{"scale", op.scale}});
}

bool swaps_heads_and_steps(const Node* n) {
  return n != nullptr && n->as<Transpose>() && n->as<Transpose>()->perm == Perm{0, 2, 1, 3};
}

Value flattened(Lowering& b, Value x) { return b.reshape(x, {x.dim(0), x.dim(1), x.dim(2) * x.dim(3)}); }

// Turns `x` [B, T, H, D] by the tables of `rotary`, and gives [B, T, H * D].
Value emit_flat_rotary(Lowering& b, Value x, const Node& rotary) {
  const Value flat = flattened(b, x);
  return emit_fused(b, "RotaryEmbedding", {flat, rotary.input(1), rotary.input(2)}, flat.type(),
                    {{"num_heads", x.dim(2).value()}});
}

Outcome lower_rotary(Lowering& b, const Rotary& op, const Node& n) {
  const Value x = n.input(0);
  if (!op.heads_last) return emit_fused(b, "RotaryEmbedding", n.inputs, x.type(), {});
  return b.reshape(emit_flat_rotary(b, x, n), x.shape());
}

// `x` [B, H, T, D] as [B, T, H * D]. Null unless it was made from that, so that this takes no Transpose.
Value with_heads_joined(Lowering& b, Value x) {
  const Rotary* rotary = made_only_for_user<Rotary>(x);
  const Value split = rotary && !rotary->heads_last ? x.producer()->input(0) : x;
  const bool has_one_head = x.dim(1) == 1;
  if (!has_one_head && !swaps_heads_and_steps(split.producer())) return {};
  const Value heads_last =
      has_one_head ? b.reshape(split, {x.dim(0), x.dim(2), 1, x.dim(3)}) : split.producer()->input(0);
  return split == x ? flattened(b, heads_last) : emit_flat_rotary(b, heads_last, *x.producer());
}

// The parts of concat(past, new) along the tokens, if only `attention` and the graph's outputs read it; or else
// nothing.
Values past_and_new(Value x, const Node& attention) {
  const auto* concat = x.made_by<Concat>();
  const bool is_cache = concat && concat->axis == 2 && x.producer()->inputs.size() == 2;
  return is_cache && x.users().size() == 1 && x.users()[0] == &attention ? x.producer()->inputs : Values();
}

void absorb_neighbours(Graph& graph, const Node& n, const LowerOptions& options) {
  Node* transpose = n.output().only_user();
  if (!swaps_heads_and_steps(transpose)) return;
  const Values keys = past_and_new(n.input(1), n);
  const Values values = past_and_new(n.input(2), n);
  const bool has_cache = !keys.empty() && !values.empty();

  Lowering b(kFormat, options);
  Values inputs{n.input(0), has_cache ? keys[1] : n.input(1), has_cache ? values[1] : n.input(2)};
  for (Value& x : inputs) x = with_heads_joined(b, x);
  if (std::ranges::count(inputs, Value()) > 0) return;
  const Shape shape = transpose->output().shape();
  Types outputs{n.output().type().with_shape({shape[0], shape[1], shape[2] * shape[3]})};
  if (n.optional_input(3) || has_cache) inputs.push_back(n.optional_input(3));
  if (has_cache) {
    inputs.insert(inputs.end(), {keys[0], values[0]});
    outputs.insert(outputs.end(), {n.input(1).type(), n.input(2).type()});
  }
  const Node& fused = emit_node(b, "Attention", inputs, outputs,
                                {{"scale", n.as<Attention>()->scale},
                                 {"q_num_heads", n.input(0).dim(1).value()},
                                 {"kv_num_heads", n.input(1).dim(1).value()}});
  needing(b, kFusedOpset, "Attention", fused.output());
  if (options.why_illegal && options.why_illegal(fused)) return;

  // The result is nearly always flattened next, which then needs no layer.
  Node* reshape = transpose->output().only_user();
  Node& last = reshape && reshape->as<Reshape>() ? *reshape : *transpose;
  const Values presents{n.input(1), n.input(2)};
  const Values results = fused.outputs;
  b.replace(graph, last, {b.reshape(results[0], last.output().shape())});
  for (size_t i = 1; i < results.size(); ++i) {
    results[i].data().name = presents[i - 1].name();
    graph.replace_uses(presents[i - 1], results[i]);
    if (Node* concat = presents[i - 1].producer(); !concat->erased) graph.erase(*concat);
  }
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

void absorb_into_attention(Graph& graph, const LowerOptions& options) {
  for (const Node* node : graph.nodes()) {
    if (!node->erased && node->as<Attention>()) absorb_neighbours(graph, *node, options);
  }
}

LoweringPatterns attention_patterns() {
  return {lowering_pattern<Attention, lower_attention>(), lowering_pattern<Rotary, lower_rotary>(),
          lowering_pattern<Binary, lower_rms_norm_with_gain>(), lowering_pattern<RmsNormalize, lower_rms_norm>()};
}

}  // namespace opfit::onnx


#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/heads.h"
#include "formats/onnx/import/operands.h"
#include "formats/onnx/import/scaling.h"

namespace opfit::onnx::importing {
namespace {

// The fused contrib ops that ONNX Runtime's transformer optimizer produces.

void require_omitted_from(const Node& n, size_t first) {
  for (size_t i = first; i < n.inputs.size(); ++i) {
    require(!n.optional_input(i), "its input {}, for a shared cache, cannot be carried over", i);
  }
}

// A mask holds each sequence's length, or a flag for each key, or one for each query and key.
Value unmasked_keys(Builder& b, Value mask, Value scores) {
  if (mask.rank() == 2) return b.unsqueeze(b.less(0, mask), {1, 2});
  if (mask.rank() == 3) return b.unsqueeze(b.less(0, mask), {1});
  require(mask.rank() == 1 && may_equal(mask.dim(0), scores.dim(0)),
          "the mask is {}; allowed are a length for each sequence, and flags of rank 2 or 3", mask.type());
  return b.less(positions(b, scores.dim(3), 3, 4, mask.dtype()), b.along_axis(mask, 0, 4));
}

// `parts` are the queries, keys and values, by head.
Value attend(Builder& b, const Node& n, const Values& parts, Value mask, Value bias) {
  require(!n.attributes.flag("do_rotary") && !n.attributes.flag("past_present_share_buffer"),
          "do_rotary and past_present_share_buffer cannot be carried over");
  Value scores = similarity(b, n, parts[0], parts[1]);
  if (bias) scores = b.plus(scores, bias);
  if (mask) {
    const double penalty = n.attributes.number("mask_filter_value", -10000);
    scores = b.plus(scores, b.select(unmasked_keys(b, mask, scores), b.like(scores, 0), penalty));
  }
  if (n.attributes.flag("unidirectional")) {
    const Value query = b.plus(positions(b, scores.dim(2), 2, 4), b.dim(scores.dim(3) - scores.dim(2)));
    scores = b.select(b.less_equal(positions(b, scores.dim(3), 3, 4), query), scores, -kInfinity);
  }
  return join_heads(b, b.matmul(b.add(Softmax{.axis = 3}, scores), parts[2]));
}

// `projected` holds the queries, keys and values side by side.
Outcome attend_to_self(Builder& b, const Node& n, Value projected, Value mask, Value past, Value bias) {
  const Shape widths = to_shape(n.attributes.integers("qkv_hidden_sizes", Ints(3, projected.dim(-1).value() / 3)));
  require(widths.size() == 3, "qkv_hidden_sizes has {} entries, not 3", widths.size());
  Values parts = b.split(projected, 2, widths);
  for (int i = 0; i < 3; ++i) {
    parts[i] = split_heads(b, parts[i], positive_attribute(n, "num_heads"));
    if (past && i > 0) parts[i] = b.concat({b.pick(past, 0, i - 1), parts[i]}, 2);
  }
  return outputs_of(n,
                    {attend(b, n, parts, mask, bias), wants_output(n, 1) ? b.stack({parts[1], parts[2]}, 0) : Value()});
}

Outcome import_attention(Builder& b, const Node& n) {
  require_omitted_from(n, 6);
  const Value projected = plus_bias(b, b.matmul(n.input(0), n.input(1)), n.optional_input(2));
  return attend_to_self(b, n, projected, n.optional_input(3), n.optional_input(4), n.optional_input(5));
}

Outcome import_quantized_attention(Builder& b, const Node& n) {
  const Value x = dequantized(b, n.input(0), {n.input(3), given_input(n, 6)});
  const Value product = b.matmul(x, dequantized(b, n.input(1), {n.input(4), given_input(n, 7)}));
  const Value projected = b.plus(b.cast(product, n.input(2).dtype()), n.input(2));
  return attend_to_self(b, n, projected, n.optional_input(5), n.optional_input(8), {});
}

Outcome import_multi_head_attention(Builder& b, const Node& n) {
  require_omitted_from(n, 8);
  if (!n.optional_input(1) || !n.optional_input(2)) return refuse("its keys and values must be inputs of their own");
  const Value biases = n.optional_input(3);
  Values parts;
  Dim start = 0;
  for (size_t i = 0; i < 3; ++i) {
    Value x = n.input(i);
    // Keys and values of rank 4 come from a cache, and have their bias already.
    if (x.rank() != 4) {
      if (biases) x = b.plus(x, b.slice(biases, 0, start, x.dim(-1)));
      start = start + x.dim(-1);
      x = split_heads(b, x, positive_attribute(n, "num_heads"));
    }
    const Value past = i > 0 ? n.optional_input(5 + i) : Value();
    parts.push_back(past ? b.concat({past, x}, 2) : x);
  }
  return outputs_of(n, {attend(b, n, parts, n.optional_input(4), n.optional_input(5)), parts[1], parts[2]});
}

Outcome import_embed_layer_norm(Builder& b, const Node& n) {
  const Value words = n.input(0);
  require_rank(words, 2);
  const Value places =
      n.optional_input(8) ? b.gather(n.input(3), n.input(8), 0) : b.slice(n.input(3), 0, 0, words.dim(1));
  Value sum = b.plus(b.gather(n.input(2), words, 0), places);
  if (n.optional_input(1)) sum = b.plus(sum, b.gather(n.input(4), n.input(1), 0));
  const Value normal = b.add(Normalize{{2}, static_cast<float>(n.attributes.number("epsilon", 1e-12))}, sum);
  const Value lengths = n.optional_input(7)
                            ? b.reduce(ReduceFn::sum, b.cast(b.equal(n.input(7), 1), DType::int32), {1}, false)
                            : b.full({words.dim(0)}, 0, DType::int32);
  return outputs_of(n, {b.plus(b.times(normal, n.input(5)), n.input(6)), lengths, sum});
}

}  // namespace

CheckedConverters transformer_fusion_ops() {
  return {
      {"com.microsoft:Attention", import_attention,
       "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes scale unidirectional"},
      {"com.microsoft:EmbedLayerNormalization", import_embed_layer_norm, "epsilon mask_index_type"},
      {"com.microsoft:MultiHeadAttention", import_multi_head_attention,
       "mask_filter_value num_heads scale unidirectional"},
      {"com.microsoft:QAttention", import_quantized_attention,
       "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional"},
  };
}

}  // namespace opfit::onnx::importing

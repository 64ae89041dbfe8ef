#include "ops/attention.h"

#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/heads.h"
#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

Value by_head(Builder& b, const Node& n, Value x, std::string_view heads_attribute) {
  return x.rank() == 4 ? x : split_heads(b, x, positive_attribute(n, heads_attribute));
}

// A boolean mask of the keys that each query may attend to, judging by position. Null if all are visible.
Value visible_keys(Builder& b, const Node& n, Dim queries, Dim keys) {
  const Value lengths = n.optional_input(6) ? b.along_axis(n.input(6), 0, 4) : Value();
  const Value offset = lengths ? b.minus(lengths, b.dim(queries)) : b.dim(n.optional_input(4) ? n.input(4).dim(2) : 0);
  const Value query = b.plus(positions(b, queries, 2, 4), offset);
  const Value key = positions(b, keys, 3, 4);
  const int64_t left = n.attributes.integer("left_window_size", -1);
  const int64_t right = n.attributes.flag("is_causal") ? 0 : n.attributes.integer("right_window_size", -1);
  Value visible = lengths ? b.less(key, lengths) : Value();
  if (left >= 0) visible = both(b, visible, b.less_equal(b.minus(query, b.dim(left)), key));
  if (right >= 0) visible = both(b, visible, b.less_equal(key, b.plus(query, b.dim(right))));
  return visible;
}

// The additive mask for the attention scores, or null if there is none.
Value attention_bias(Builder& b, const Node& n, Value scores) {
  const Dim keys = scores.dim(3);
  const Value zero = b.like(scores, 0);
  Value bias = n.optional_input(3);
  if (bias) {
    bias = b.with_rank(bias.dtype() == DType::boolean ? b.select(bias, zero, -kInfinity) : b.cast(bias, scores.dtype()),
                       4);
    bias = b.pad(bias, Shape(4, 0), {0, 0, 0, max(keys - bias.dim(3), 0)}, PadMode::constant, -kInfinity);
  }
  const Value visible = visible_keys(b, n, scores.dim(2), keys);
  return visible ? b.select(visible, bias ? bias : zero, -kInfinity) : bias;
}

Outcome import_attention(Builder& b, const Node& n) {
  const auto cached = [&](size_t input, size_t past) {
    const Value x = by_head(b, n, n.input(input), "kv_num_heads");
    return n.optional_input(past) ? b.concat({n.input(past), x}, 2) : x;
  };
  const DType dtype = n.input(0).dtype();
  const Value query = widened(b, by_head(b, n, n.input(0), "q_num_heads"));
  const Value key = cached(1, 4);
  const Value value = cached(2, 5);

  Values stages{similarity(b, n, query, widened(b, key))};
  stages.push_back(soft_capped(b, n, stages[0]));
  const Value bias = attention_bias(b, n, stages[1]);
  stages.push_back(bias ? b.plus(stages[1], bias) : stages[1]);
  stages.push_back(b.add(Softmax{.axis = 3}, stages[2]));
  if (n.optional_input(3) || n.optional_input(6) || n.attributes.integer("left_window_size", -1) >= 0) {
    const Value sees_nothing = b.equal(b.reduce(ReduceFn::max, bias, {3}), -kInfinity);
    if (known_scalar(sees_nothing) != 0.0) stages[3] = b.select(sees_nothing, 0, stages[3]);
  }

  const Value y = b.cast(b.matmul(stages[3], with_heads(b, b.cast(value, query.dtype()), query.dim(1))), dtype);
  const int64_t shown = n.attributes.integer("qk_matmul_output_mode", 0);
  require(shown >= 0 && shown < std::ssize(stages), "qk_matmul_output_mode is {}; allowed are 0 to 3", shown);
  return outputs_of(n, {n.input(0).rank() == 3 ? join_heads(b, y) : y, key, value, b.cast(stages[shown], dtype)});
}

Outcome import_flex_attention(Builder& b, const Node& n) {
  constexpr int64_t kOwnInputs = 3;
  for (size_t i = 0; i < kOwnInputs; ++i) require_rank(n.input(i), 4);
  const DType precise = n.attributes.has("softmax_precision") ? element_dtype(n.attributes.integer("softmax_precision"))
                                                              : widened(b, n.input(0)).dtype();
  const auto modified = [&](std::string_view role, Value x) {
    Values inputs(n.inputs.begin() + kOwnInputs - 1, n.inputs.end());
    inputs[0] = x;
    for (const Body& body : n.bodies) {
      if (body.name != role) continue;
      const Values results = import_body(b, *body.graph, inputs, find_converter);
      require(results.size() == 1, "{} must have one output", role);
      return results[0];
    }
    return x;
  };
  const Value query = b.cast(n.input(0), precise);
  const Value scores = modified("score_mod", similarity(b, n, query, b.cast(n.input(1), precise)));
  const Value weights = modified("prob_mod", b.add(Softmax{.axis = 3}, scores));
  return b.cast(b.matmul(weights, with_heads(b, b.cast(n.input(2), precise), query.dim(1))), n.input(0).dtype());
}

// Advances the state by one token. `token` holds the query, key and value, then the decay if `decays` and the update
// rate if `corrects`. Each is [B, heads, 1, size].
Values linear_attention_step(Builder& b, Value state, const Values& token, bool decays, bool corrects) {
  const auto column = [&](Value row) { return b.transpose(row, {0, 1, 3, 2}); };
  const Shape shape = state.shape();
  if (decays) state = b.times(state, b.unary(UnaryFn::exp, column(token[3])));
  const Value update = corrects ? b.times(token.back(), b.minus(token[2], b.matmul(token[1], state))) : token[2];
  state = b.reshape(b.plus(state, b.times(column(token[1]), update)), shape);
  return {state, b.squeeze(b.matmul(token[0], with_heads(b, state, token[0].dim(1))), {2}), state};
}

Outcome import_linear_attention(Builder& b, const Node& n) {
  const size_t rule = choice(n, "update_rule", {"gated_delta", "gated", "delta", "linear"});
  const bool decays = rule < 2;
  const bool corrects = rule % 2 == 0;
  const int64_t key_heads = positive_attribute(n, "kv_num_heads");
  const int64_t heads = n.attributes.flag("v_num_heads") ? positive_attribute(n, "v_num_heads") : key_heads;
  const auto operand = [&](size_t input, int64_t count) {
    return split_heads(b, b.cast(n.input(input), DType::float32), count);
  };
  const Value query = operand(0, positive_attribute(n, "q_num_heads"));
  Values tokens{with_heads(b, query, max(query.dim(1), heads)), with_heads(b, operand(1, key_heads), heads),
                operand(2, heads)};
  if (decays) tokens.push_back(operand(4, heads));
  if (corrects) tokens.push_back(operand(5, n.input(5).dim(-1) == 1 ? 1 : heads));

  const Value past = n.optional_input(3);
  const Value start =
      past ? b.cast(past, DType::float32) : b.full({query.dim(0), heads, query.dim(3), tokens[2].dim(3)}, 0);
  const Values results = b.loop(b.dim(query.dim(2)), {}, {start}, tokens, [&](Builder& body, const Values& in) {
    Values token(in.begin() + 2, in.end());
    for (Value& part : token) part = body.gather(part, body.reshape(in[0], {1}), 2);
    Values next = linear_attention_step(body, in[1], token, decays, corrects);
    if (!wants_output(n, 2)) next.pop_back();
    next.insert(next.begin(), body.scalar(1, DType::boolean));
    return next;
  });
  const DType dtype = n.input(0).dtype();
  const DType state_dtype = past ? past.dtype() : dtype;
  const Value y = join_heads(b, b.transpose(results[1], {1, 2, 0, 3}));
  return outputs_of(n, {b.cast(scaled_for_heads(b, y, n.attributes.number("scale", 0), query.dim(3)), dtype),
                        b.cast(results[0], state_dtype),
                        wants_output(n, 2) ? b.cast(b.transpose(results[2], {1, 0, 2, 3, 4}), state_dtype) : Value()});
}

Outcome import_rotary_embedding(Builder& b, const Node& n) {
  const Value given = n.input(0);
  Value x = given;
  if (given.rank() == 3) {
    const int64_t heads = positive_attribute(n, "num_heads");
    x = b.reshape(given, {given.dim(0), given.dim(1), heads, floor_div(given.dim(2), heads)});
  }
  require_rank(x, 4);
  const auto table = [&](size_t input) {
    const Value rows = n.optional_input(3) ? b.gather(n.input(input), n.input(3), 0) : n.input(input);
    return b.unsqueeze(rows, {given.rank() == 3 ? 2 : 1});
  };
  const Dim turned =
      n.attributes.flag("rotary_embedding_dim") ? positive_attribute(n, "rotary_embedding_dim") : x.dim(3);
  return b.reshape(rotated(b, x, turned, table(1), table(2), n.attributes.flag("interleaved")), given.shape());
}

}  // namespace

CheckedConverters attention_ops() {
  return {
      {"Attention", import_attention,
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap "
       "softmax_precision"},
      {"LinearAttention", import_linear_attention, "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads"},
      {"RotaryEmbedding", import_rotary_embedding, "interleaved num_heads rotary_embedding_dim"},
      {"ai.onnx.preview:FlexAttention", import_flex_attention, "scale softmax_precision"},
  };
}

}  // namespace opfit::onnx::importing

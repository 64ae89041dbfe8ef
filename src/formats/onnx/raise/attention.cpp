#include "formats/onnx/raise/mappings.h"
#include "formats/onnx/raise/operands.h"

namespace opfit::onnx::raising {
namespace {

// [B, S, heads * size] as [B, heads, S, size]. Rank 4 already is that.
Value by_head(Builder& b, const Node& n, Value x, std::string_view heads_attribute) {
  if (x.rank() == 4) return x;
  require_rank(x, 3);
  const int64_t heads = positive_attribute(n, heads_attribute);
  return b.transpose(b.reshape(x, {x.dim(0), x.dim(1), heads, floor_div(x.dim(2), heads)}), {0, 2, 1, 3});
}

Value heads_joined(Builder& b, Value x) {
  return b.reshape(b.transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

// Where several query heads share one of keys or values, each is repeated for its group.
Value with_heads(Builder& b, Value x, Dim heads) {
  if (x.dim(1) == heads || x.dim(1) == 1) return x;
  const Shape grouped{x.dim(0), x.dim(1), floor_div(heads, x.dim(1)), x.dim(2) * x.dim(3)};
  const Value repeated = b.broadcast_to(b.reshape(x, {x.dim(0), x.dim(1), 1, grouped[3]}), grouped);
  return b.reshape(repeated, {x.dim(0), heads, x.dim(2), x.dim(3)});
}

Value similarity(Builder& b, const Node& n, Value query, Value key) {
  const Value products = b.add(MatMul{.transpose_b = true}, {query, with_heads(b, key, query.dim(1))});
  if (n.attributes.has("scale")) return scaled(b, products, n.attributes.number("scale"));
  return b.times(products, b.unary(UnaryFn::rsqrt, b.cast(b.dim(query.dim(3)), query.kind())));
}

// Which keys each query may see, by their positions; null if all.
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

// What is added to the scores; null if nothing.
Value attention_bias(Builder& b, const Node& n, Value scores) {
  const Dim keys = scores.dim(3);
  const Value zero = b.like(scores, 0);
  Value bias = n.optional_input(3);
  if (bias) {
    bias =
        b.with_rank(bias.kind() == Kind::boolean ? b.select(bias, zero, -kInfinity) : b.cast(bias, scores.kind()), 4);
    bias = b.pad(bias, Shape(4, 0), {0, 0, 0, max(keys - bias.dim(3), 0)}, PadMode::constant, -kInfinity);
  }
  const Value visible = visible_keys(b, n, scores.dim(2), keys);
  return visible ? b.select(visible, bias ? bias : zero, -kInfinity) : bias;
}

Outcome raise_attention(Builder& b, const Node& n) {
  const auto cached = [&](size_t input, size_t past) {
    const Value x = by_head(b, n, n.input(input), "kv_num_heads");
    return n.optional_input(past) ? b.concat({n.input(past), x}, 2) : x;
  };
  const Kind kind = n.input(0).kind();
  const Value query = widened(b, by_head(b, n, n.input(0), "q_num_heads"));
  const Value key = cached(1, 4);
  const Value value = cached(2, 5);

  Values stages{similarity(b, n, query, widened(b, key))};
  const double cap = n.attributes.number("softcap", 0);
  stages.push_back(cap > 0 ? b.times(b.unary(UnaryFn::tanh, b.divide(stages[0], cap)), cap) : stages[0]);
  const Value bias = attention_bias(b, n, stages[1]);
  stages.push_back(bias ? b.plus(stages[1], bias) : stages[1]);
  stages.push_back(b.add(Softmax{.axis = 3}, stages[2]));
  if (n.optional_input(3) || n.optional_input(6) || n.attributes.integer("left_window_size", -1) >= 0) {
    const Value sees_nothing = b.equal(b.reduce(ReduceFn::max, bias, {3}), -kInfinity);
    if (known_scalar(sees_nothing) != 0.0) stages[3] = b.select(sees_nothing, 0, stages[3]);
  }

  const Value y = b.cast(b.matmul(stages[3], with_heads(b, b.cast(value, query.kind()), query.dim(1))), kind);
  const int64_t shown = n.attributes.integer("qk_matmul_output_mode", 0);
  require(shown >= 0 && shown < std::ssize(stages), "qk_matmul_output_mode is {}; allowed are 0 to 3", shown);
  return outputs_of(n, {n.input(0).rank() == 3 ? heads_joined(b, y) : y, key, value, b.cast(stages[shown], kind)});
}

Outcome raise_flex_attention(Builder& b, const Node& n) {
  constexpr int64_t kOwnInputs = 3;
  for (size_t i = 0; i < kOwnInputs; ++i) require_rank(n.input(i), 4);
  const Kind precise = n.attributes.has("softmax_precision") ? element_kind(n.attributes.integer("softmax_precision"))
                                                             : widened(b, n.input(0)).kind();
  const auto modified = [&](std::string_view role, Value x) {
    Values inputs(n.inputs.begin() + kOwnInputs - 1, n.inputs.end());
    inputs[0] = x;
    for (const Body& body : n.bodies) {
      if (body.name != role) continue;
      const Values results = raise_body(b, *body.graph, inputs, find_mapping);
      require(results.size() == 1, "{} must have one output", role);
      return results[0];
    }
    return x;
  };
  const Value query = b.cast(n.input(0), precise);
  const Value scores = modified("score_mod", similarity(b, n, query, b.cast(n.input(1), precise)));
  const Value weights = modified("prob_mod", b.add(Softmax{.axis = 3}, scores));
  return b.cast(b.matmul(weights, with_heads(b, b.cast(n.input(2), precise), query.dim(1))), n.input(0).kind());
}

Outcome raise_rotary_embedding(Builder& b, const Node& n) {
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
  const Value cosines = table(1);
  const Value sines = table(2);
  const Dim turned =
      n.attributes.flag("rotary_embedding_dim") ? positive_attribute(n, "rotary_embedding_dim") : x.dim(3);
  const Dim half = floor_div(turned, 2);
  const bool interleaved = n.attributes.flag("interleaved");

  const Value first = b.slice(x, 3, Range{0, half, interleaved ? 2 : 1});
  const Value second = b.slice(x, 3, interleaved ? Range{1, half, 2} : Range{half, half});
  Values parts{b.minus(b.times(first, cosines), b.times(second, sines)),
               b.plus(b.times(first, sines), b.times(second, cosines))};
  if (interleaved) parts = {b.reshape(b.stack(parts, 4), joined(part_of(x.shape(), 0, 3), {turned}))};
  if (turned != x.dim(3)) parts.push_back(b.slice(x, 3, turned, x.dim(3) - turned));
  return b.reshape(b.concat(parts, 3), given.shape());
}

}  // namespace

OpMappings attention_ops() {
  return {
      {"Attention", raise_attention,
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap "
       "softmax_precision"},
      {"RotaryEmbedding", raise_rotary_embedding, "interleaved num_heads rotary_embedding_dim"},
      {"ai.onnx.preview:FlexAttention", raise_flex_attention, "scale softmax_precision"},
  };
}

}  // namespace opfit::onnx::raising

#include <cmath>

#include "formats/common/arrays.h"
#include "formats/common/formulas.h"
#include "formats/keras/import/converters.h"

namespace opfit::keras::importing {
namespace {

// [1, queries, keys]: true where the key is not after the query.
Value causal_mask(Builder& b, Dim queries, Dim keys) {
  return b.less_equal(positions(b, keys, 2, 3, DType::int32), positions(b, queries, 1, 3, DType::int32));
}

Value expanded(Builder& b, Value mask, int64_t axis) { return mask ? b.unsqueeze(as_mask(b, mask), {axis}) : mask; }

// [batch, positions..., features] to [batch, heads, positions, size], with a kernel of [features, heads, size].
Value projected(Builder& b, Value x, Value kernel, Value bias) {
  require_rank(kernel, 3);
  const Dim steps = product(spatial_part(x.shape(), true));
  const Dim width = kernel.dim(1) * kernel.dim(2);
  Values inputs{b.reshape(as_float(b, x), {x.dim(0), steps, x.dim(-1)}), b.reshape(kernel, {kernel.dim(0), width})};
  if (bias) inputs.push_back(b.reshape(bias, {width}));
  const Value y = b.reshape(b.add(MatMul{}, inputs), {x.dim(0), steps, kernel.dim(1), kernel.dim(2)});
  return b.transpose(y, {0, 2, 1, 3});
}

// Gives each of `heads` query heads its own copy of the key or value head that it shares.
Value repeated_heads(Builder& b, Value x, Dim heads) {
  if (x.dim(1) == heads) return x;
  const Shape copies{x.dim(0), x.dim(1), floor_div(heads, x.dim(1)), x.dim(2), x.dim(3)};
  return b.reshape(b.broadcast_to(b.unsqueeze(x, {2}), copies), {x.dim(0), heads, x.dim(2), x.dim(3)});
}

// [batch, heads, queries, keys] with some sizes 1, or null.
Value attention_mask(Builder& b, const Call& c, const std::string& key_argument) {
  const auto mask_of = [&](const std::string& role, const std::string& argument) {
    return c.has(role + "_mask") ? c.tensor(role + "_mask") : c.mask(argument);
  };
  Value mask = both(b, expanded(b, mask_of("query", "query"), -1), expanded(b, mask_of("value", "value"), -2));
  mask = both(b, mask, expanded(b, mask_of("key", key_argument), -2));
  if (c.flag("use_causal_mask")) {
    mask = both(b, mask, causal_mask(b, c.tensor("query").dim(1), c.tensor("value").dim(1)));
  }
  if (c.has("attention_mask")) mask = both(b, mask, as_mask(b, c.operand(b, "attention_mask", DType::boolean)));
  if (!mask) return mask;
  require(c.tensor("query").rank() == 3, "it has a mask, and attends over several axes");
  require(mask.rank() >= 2 && mask.rank() <= 4, "its mask is {}", mask.type());
  return mask.rank() == 4 ? mask : b.unsqueeze(b.with_rank(mask, 3), {1});
}

Outcome import_multi_head_attention(Builder& b, const Call& c) {
  require_own_class(c.has("use_bias") && (c.has("key_dim") || c.has("head_dim")));
  const bool has_dropout = c.number("dropout", 0) > 0;
  if (has_dropout) require_inference(c);
  const Value query = c.tensor("query");
  const Value value = c.tensor("value");
  const std::string key_argument = c.has("key") ? "key" : "value";
  const Value key = c.tensor(key_argument);
  require(query.rank() >= 3 && value.rank() == query.rank() && key.rank() == query.rank(), "it is given {} and {}",
          query.type(), value.type());
  require(!c.has("attention_axes") || c.integers("attention_axes") == axis_range(1, query.rank() - 1),
          "it attends over only some of the axes between the batch and the features");

  const size_t each = c.flag("use_bias", true) ? 2 : 1;
  const Values weights = c.weights(b, 4 * each);
  const auto kernel = [&](size_t index) { return weights[index * each]; };
  const auto bias = [&](size_t index) { return each == 2 ? weights[index * each + 1] : Value(); };
  const Value queries = projected(b, query, kernel(0), bias(0));
  const Dim heads = queries.dim(1);
  const Value keys = repeated_heads(b, projected(b, key, kernel(1), bias(1)), heads);
  const Value values = repeated_heads(b, projected(b, value, kernel(2), bias(2)), heads);
  const double scale = 1 / std::sqrt(static_cast<double>(queries.dim(3).value()));
  const Value scores = b.add(MatMul{.transpose_b = true}, {b.times(queries, scale), keys});

  // A query with no key to see gets zeros from a recent Softmax layer, and otherwise the mean of the values. Keras
  // uses that layer only where its fused attention will not do.
  const bool gives_scores = c.flag("return_attention_scores");
  const bool zeroes = softmax_zeroes_masked(c) && (has_dropout || gives_scores);
  const Value shares = masked_softmax(b, scores, attention_mask(b, c, key_argument), {-1}, zeroes);

  const Dim width = heads * values.dim(3);
  const Value mixed = b.transpose(b.matmul(shares, values), {0, 2, 1, 3});
  require(kernel(3).rank() >= 3, "its output kernel is {}", kernel(3).type());
  const Shape features(kernel(3).shape().begin() + 2, kernel(3).shape().end());
  Values inputs{b.reshape(mixed, {mixed.dim(0), mixed.dim(1), width}),
                b.reshape(kernel(3), {width, product(features)})};
  if (bias(3)) inputs.push_back(b.reshape(bias(3), {product(features)}));
  Shape shape(query.shape().begin(), query.shape().end() - 1);
  shape.insert(shape.end(), features.begin(), features.end());
  Values outputs{b.reshape(b.add(MatMul{}, inputs), shape)};
  if (gives_scores && query.rank() == 3) outputs.push_back(shares);
  outputs.resize(c.output_count());
  return outputs;
}

Value alignment_scores(Builder& b, const Call& c, Value query, Value key) {
  const bool is_additive = c.type() == "AdditiveAttention";
  const bool is_scaled = c.flag("use_scale", is_additive);
  const std::string mode = c.text("score_mode", "dot");
  require(mode == "dot" || mode == "concat", "its score_mode is \"{}\"", mode);
  const Values weights = c.weights(b, (is_scaled ? 1 : 0) + (mode == "concat" ? 1 : 0));
  const auto with_scale = [&](Value x) { return is_scaled ? b.times(x, weights[0]) : x; };
  if (!is_additive && mode == "dot") return with_scale(b.add(MatMul{.transpose_b = true}, {query, key}));
  const Value pairs = b.plus(b.unsqueeze(query, {2}), b.unsqueeze(key, {1}));
  if (is_additive) return b.reduce(ReduceFn::sum, with_scale(b.unary(UnaryFn::tanh, pairs)), {-1}, false);
  return b.times(b.reduce(ReduceFn::sum, b.unary(UnaryFn::tanh, with_scale(pairs)), {-1}, false), weights.back());
}

// The input is [query, value] or [query, value, key].
Outcome import_attention(Builder& b, const Call& c) {
  require_own_class(c.has("use_scale"));
  if (c.number("dropout", 0) > 0) require_inference(c);
  Values inputs = c.tensors();
  require(inputs.size() == 2 || inputs.size() == 3, "it has {} inputs", inputs.size());
  for (Value& x : inputs) {
    require_rank(x, 3);
    x = as_float(b, x);
  }
  Value mask = expanded(b, c.mask("x/1"), -2);
  if (c.flag("use_causal_mask") || c.flag("causal")) {
    mask = both(b, mask, causal_mask(b, inputs[0].dim(1), inputs[1].dim(1)));
  }
  const Value shares =
      masked_softmax(b, alignment_scores(b, c, inputs[0], inputs.back()), mask, {-1}, c.is_keras_3_since(16));
  Values outputs{b.matmul(shares, inputs[1])};
  if (c.mask("x/0")) outputs[0] = b.select(expanded(b, c.mask("x/0"), -1), outputs[0], 0);
  if (c.flag("return_attention_scores")) outputs.push_back(shares);
  outputs.resize(c.output_count());
  return outputs;
}

}  // namespace

LayerConverters attention_layers() {
  return {
      {"AdditiveAttention Attention", import_attention,
       "causal dropout return_attention_scores score_mode use_causal_mask use_scale"},
      {"GroupedQueryAttention MultiHeadAttention", import_multi_head_attention,
       "attention_axes attention_mask dropout head_dim key_dim key_mask key_shape num_heads num_key_value_heads "
       "num_query_heads output_shape query_mask query_shape return_attention_scores use_bias use_causal_mask value_dim "
       "value_mask value_shape",
       "query value key"},
  };
}

}  // namespace opfit::keras::importing

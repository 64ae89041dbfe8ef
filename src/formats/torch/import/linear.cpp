#include "formats/common/arrays.h"
#include "formats/common/einsum.h"
#include "formats/torch/import/call.h"
#include "ops/rules.h"

// Matrix products and attention.
namespace opfit::torch {
namespace {

Outcome import_linear(Builder& b, Call& c) {
  const Value x = c.self();
  const Value weights = c.tensor("weight");
  const Value bias = c.optional_tensor("bias");
  if (weights.rank() == 2 && x.rank() >= 2 && (!bias || bias.shape() == Shape{weights.dim(0)})) {
    return b.add(MatMul{.transpose_b = true}, bias ? Values{x, weights, bias} : Values{x, weights});
  }
  const Value y = b.matmul(x, weights.rank() == 2 ? swap_last_axes(b, weights) : weights);
  return bias ? b.plus(y, bias) : y;
}

Outcome import_matmul(Builder& b, Call& c) {
  for (const char* name : {"mat2", "vec", "tensor"}) {
    if (c.has(name)) return b.matmul(c.self(), c.tensor(name));
  }
  return b.matmul(c.self(), c.tensor("other"));
}

// beta * self + alpha * product. With a beta of 0, even a NaN in self is ignored.
Value added_product(Builder& b, Call& c, std::string_view first, std::string_view second) {
  const Value y = scaled(b, b.matmul(c.tensor(first), c.tensor(second)), c.number("alpha", 1));
  const Value addend = c.operand("self");
  const double beta = c.number("beta", 1);
  return beta == 0 ? y : b.plus(y, scaled(b, addend, beta));
}

Outcome import_outer(Builder& b, Call& c) { return b.times(b.unsqueeze(c.operand("self"), {1}), c.operand("vec2")); }

Outcome import_einsum(Builder& b, Call& c) {
  c.ignore({"path"});  // only the order of the products
  return einsum(b, c.text("equation"), c.tensors("tensors"));
}

// In grouped-query attention, each head of the keys and values serves several neighbouring heads of the queries.
Value with_heads(Builder& b, Value x, Dim heads) {
  if (x.dim(-3) == heads) return x;
  const Dim outer = product(rules::part_of(x.shape(), 0, x.rank() - 2));
  const Value repeated =
      b.add(Tile{{1, floor_div(heads, x.dim(-3)), 1, 1}}, b.reshape(x, {outer, 1, x.dim(-2), x.dim(-1)}));
  return b.reshape(repeated, rules::with_size(x.shape(), x.rank() - 3, heads));
}

Outcome import_attention(Builder& b, Call& c) {
  if (c.number("dropout_p", 0) > 0) return refuse("it drops values at random; call model.eval() before the export");
  const Value query = c.tensor("query");
  Value key = c.tensor("key");
  Value value = c.tensor("value");
  if (c.flag("enable_gqa")) {
    key = with_heads(b, key, query.dim(-3));
    value = with_heads(b, value, query.dim(-3));
  }
  const DType dtype = query.dtype();
  const Value scale =
      c.has("scale") ? c.operand("scale") : b.unary(UnaryFn::rsqrt, b.cast(b.dim(query.dim(-1)), dtype));
  Value scores = b.times(b.matmul(query, swap_last_axes(b, key)), scale);
  const int last = scores.rank() - 1;

  const Value zero = b.scalar(0, dtype);
  Value bias = c.optional_tensor("attn_mask");
  if (bias) bias = bias.dtype() == DType::boolean ? b.select(bias, zero, -kInfinity) : b.cast(bias, dtype);
  if (c.flag("is_causal")) {
    const Value is_past = b.less_equal(positions(b, key.dim(-2), 1, 2), positions(b, query.dim(-2), 0, 2));
    bias = b.select(is_past, bias ? bias : zero, -kInfinity);
  }
  if (bias) scores = b.plus(scores, bias);
  Value weights = b.add(Softmax{last}, scores);
  if (c.has("attn_mask")) weights = with_empty_rows_zeroed(b, weights, b.with_rank(bias, last + 1), last);
  return b.matmul(weights, value);
}

}  // namespace

Converters linear_ops() {
  return {
      {"addmm", [](Builder& b, Call& c) -> Outcome { return added_product(b, c, "mat1", "mat2"); }},
      {"baddbmm", [](Builder& b, Call& c) -> Outcome { return added_product(b, c, "batch1", "batch2"); }},
      {"einsum", import_einsum},
      {"linear", import_linear},
      {"matmul bmm dot mm mv", import_matmul},
      {"outer", import_outer},
      {"scaled_dot_product_attention", import_attention},
  };
}

}  // namespace opfit::torch

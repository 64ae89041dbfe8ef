#include "formats/onnx/import/heads.h"

#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {

Value split_heads(Builder& b, Value x, int64_t heads) {
  require_rank(x, 3);
  return b.transpose(b.reshape(x, {x.dim(0), x.dim(1), heads, floor_div(x.dim(2), heads)}), {0, 2, 1, 3});
}

Value join_heads(Builder& b, Value x) {
  return b.reshape(b.transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Value with_heads(Builder& b, Value x, Dim heads) {
  if (x.dim(1) == heads || x.dim(1) == 1) return x;
  const Shape grouped{x.dim(0), x.dim(1), floor_div(heads, x.dim(1)), x.dim(2) * x.dim(3)};
  const Value repeated = b.broadcast_to(b.reshape(x, {x.dim(0), x.dim(1), 1, grouped[3]}), grouped);
  return b.reshape(repeated, {x.dim(0), heads, x.dim(2), x.dim(3)});
}

Value scaled_for_heads(Builder& b, Value x, double scale, Dim head_size) {
  return scale != 0 ? scaled(b, x, scale) : b.times(x, b.unary(UnaryFn::rsqrt, b.cast(b.dim(head_size), x.dtype())));
}

Value similarity(Builder& b, const Node& n, Value query, Value key) {
  const Value products = b.add(MatMul{.transpose_b = true}, {query, with_heads(b, key, query.dim(1))});
  return scaled_for_heads(b, products, n.attributes.number("scale", 0), query.dim(3));
}

Value soft_capped(Builder& b, const Node& n, Value scores) {
  const double cap = n.attributes.number("softcap", 0);
  return cap > 0 ? b.times(b.unary(UnaryFn::tanh, b.divide(scores, cap)), cap) : scores;
}

}  // namespace opfit::onnx::importing

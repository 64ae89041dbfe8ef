#include "legalize/rewrites/parts.h"

#include <algorithm>

namespace opfit {

bool is_quantized(const Node& node) {
  return std::any_of(node.inputs.begin(), node.inputs.end(), [](Value x) { return x.is_quantized(); });
}

bool is_narrow_integer(Value x) { return is_integer(x.dtype()) && byte_size(x.dtype()) < 4; }

bool is_portable(const Node& n) { return n.op.traits().category != OpCategory::special; }

Outcome computed_as(Builder& b, const Node& n, DType (*stand_in)(Value)) {
  Values inputs;
  for (const Value x : n.inputs) inputs.push_back(b.convert(x, {.dtype = stand_in(x)}));
  if (inputs == n.inputs) return Outcome::no_match();
  Values results = b.add_all(n.op, inputs);
  for (size_t i = 0; i < results.size(); ++i) results[i] = b.convert(results[i], n.output(i).encoding());
  return results;
}

Value stored_like(Builder& b, Value x, double number) {
  return b.constant(Tensor::scalar(DType::float64, number).converted(x.encoding()));
}

Value around_axis(Builder& b, Value x, int axis) {
  const Shape& shape = x.shape();
  const auto middle = shape.begin() + axis;
  return b.reshape(x, {product({shape.begin(), middle}), *middle, product({middle + 1, shape.end()})});
}

Value on_axis(Builder& b, Value x, int axis, const std::function<Value(Value)>& change) {
  const Value changed = change(around_axis(b, x, axis));
  Shape shape = x.shape();
  shape[axis] = changed.dim(1);
  return b.reshape(changed, shape);
}

Outcome matmul_as_sum_of_products(Builder& b, const MatMul& op, const Node& n) {
  if (is_quantized(n) || n.optional_input(2)) return Outcome::no_match();
  const int rank = n.output().rank();
  const Perm swap = Perm::swapping(rank, -2, -1);
  Value rows = n.input(0);
  Value columns = b.with_rank(n.input(1), rank);
  if (op.transpose_a) rows = b.transpose(rows, swap);
  if (!op.transpose_b) columns = b.transpose(columns, swap);
  return b.reduce(ReduceFn::sum, b.times(b.unsqueeze(rows, {-2}), b.unsqueeze(columns, {-3})), {-1}, false);
}

Values cubic_weights(Builder& b, Value fraction, double a) {
  const auto inner = [&](Value d) { return b.plus(b.times(b.minus(b.times(d, a + 2), a + 3), b.times(d, d)), 1); };
  const auto outer = [&](Value d) { return b.times(b.minus(b.times(b.plus(b.times(b.minus(d, 5), d), 8), d), 4), a); };
  return {outer(b.plus(fraction, 1)), inner(fraction), inner(b.minus(1, fraction)), outer(b.minus(2, fraction))};
}

}  // namespace opfit

#include "passes/match.h"
#include "passes/simplify/families.h"

namespace opfit {
namespace {

const Reduce* reduction(Value x, ReduceFn fn) {
  const auto* op = x.made_by<Reduce>();
  return op != nullptr && op->fn == fn ? op : nullptr;
}

bool is_reduction_of(Value result, Value x, ReduceFn fn, const Ints& axes) {
  const Reduce* op = reduction(result, fn);
  return op != nullptr && op->axes == axes && source_of(result) == x;
}

// The x of x - reduce(x), or null.
Value before_subtracting(Value difference, ReduceFn fn, const Ints& axes) {
  const Node* n = binary_node(difference, BinaryFn::sub);
  return n != nullptr && is_reduction_of(n->input(1), n->input(0), fn, axes) ? n->input(0) : Value();
}

// The x of (x - mean(x)) ^ 2, or null.
Value deviating(Value squares, const Ints& axes) {
  if (const Node* n = binary_node(squares, BinaryFn::squared_difference)) {
    return is_reduction_of(n->input(1), n->input(0), ReduceFn::mean, axes) ? n->input(0) : Value();
  }
  const Node* product = binary_node(squares, BinaryFn::mul);
  const Value centred = product && product->input(0) == product->input(1) ? product->input(0) : base_of(squares, 2);
  return centred ? before_subtracting(centred, ReduceFn::mean, axes) : Value();
}

struct Variance {
  Value x;
  Normalize op;
};

// variance(x) + epsilon
std::optional<Variance> variance_of(Value sum) {
  if (!sum) return std::nullopt;
  const Affine form = affine_form(sum);
  const Reduce* mean = reduction(form.x, ReduceFn::mean);
  if (mean == nullptr || form.scale != 1 || form.shift < 0) return std::nullopt;
  const Value x = deviating(source_of(form.x), mean->axes);
  if (!x) return std::nullopt;
  return Variance{x, {mean->axes, static_cast<float>(form.shift)}};
}

// (x - mean) / sqrt(variance + epsilon)
Outcome recognize_norm(Builder& b, const Binary& op, const Node& n) {
  if (!is_float32(n.output()) || (op.fn != BinaryFn::div && op.fn != BinaryFn::mul)) return Outcome::no_match();
  const bool divides = op.fn == BinaryFn::div;
  for (int side = 0; side < (divides ? 1 : 2); ++side) {
    const Value other = n.input(1 - side);
    const std::optional<Variance> v = variance_of(divides ? under_root(other) : under_inverse_root(other));
    if (v && before_subtracting(n.input(side), ReduceFn::mean, v->op.axes) == v->x) return b.add(v->op, v->x);
  }
  return Outcome::no_match();
}

// TensorFlow's form: x * factor + (beta - mean * factor), where factor is gamma / sqrt(variance + epsilon).
Outcome recognize_distributed_norm(Builder& b, const Binary& op, const Node& n) {
  if (op.fn != BinaryFn::add || !is_float32(n.output())) return Outcome::no_match();
  const Node* scaled = binary_node(n.input(0), BinaryFn::mul);
  const Node* offset = binary_node(n.input(1), BinaryFn::sub);
  if (scaled == nullptr || offset == nullptr) return Outcome::no_match();

  const Value factor = scaled->input(1);
  const Node* with_gamma = binary_node(factor, BinaryFn::mul);
  const Value inverse = with_gamma ? with_gamma->input(is_weights(with_gamma->input(0)) ? 1 : 0) : factor;
  const std::optional<Variance> v = variance_of(under_inverse_root(inverse));
  const Value mean = operand_beside(binary_node(offset->input(1), BinaryFn::mul), factor);
  if (!v || !mean || v->x != scaled->input(0) || !is_reduction_of(mean, v->x, ReduceFn::mean, v->op.axes)) {
    return Outcome::no_match();
  }
  const Value normal = b.add(v->op, v->x);
  return b.plus(with_gamma ? b.times(normal, operand_beside(with_gamma, inverse)) : normal, offset->input(0));
}

// exp(x) / sum(exp(x)), with or without the maximum taken off first.
Outcome recognize_softmax(Builder& b, const Binary& op, const Node& n) {
  if (op.fn != BinaryFn::div || !is_float32(n.output())) return Outcome::no_match();
  const Value powers = n.input(0);
  const Reduce* sum = reduction(n.input(1), ReduceFn::sum);
  if (sum == nullptr || sum->axes.size() != 1 || source_of(n.input(1)) != powers || !unary_node(powers, UnaryFn::exp)) {
    return Outcome::no_match();
  }
  const Value unshifted = before_subtracting(source_of(powers), ReduceFn::max, sum->axes);
  return b.add(Softmax{static_cast<int>(sum->axes[0])}, unshifted ? unshifted : source_of(powers));
}

// x - log(sum(exp(x))), likewise.
Outcome recognize_log_softmax(Builder& b, const Binary& op, const Node& n) {
  if (op.fn != BinaryFn::sub || !n.output().is_float() || !unary_node(n.input(1), UnaryFn::log))
    return Outcome::no_match();
  const Value total = source_of(n.input(1));
  const Reduce* sum = reduction(total, ReduceFn::sum);
  if (sum == nullptr || sum->axes.size() != 1 || !unary_node(source_of(total), UnaryFn::exp) ||
      source_of(source_of(total)) != n.input(0)) {
    return Outcome::no_match();
  }
  const Value unshifted = before_subtracting(n.input(0), ReduceFn::max, sum->axes);
  return b.add(Softmax{.axis = static_cast<int>(sum->axes[0]), .log = true}, unshifted ? unshifted : n.input(0));
}

}  // namespace

Rules normalization_rules() {
  return {rule<Binary, recognize_norm>(), rule<Binary, recognize_distributed_norm>(), rule<Binary, recognize_softmax>(),
          rule<Binary, recognize_log_softmax>()};
}

}  // namespace opfit

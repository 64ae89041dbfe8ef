#include "passes/finiteness.h"
#include "passes/match.h"
#include "passes/simplify/families.h"

// A softmax gives NaN for a row that is all minus infinity, so PyTorch puts a Select after each one in attention. Most
// attention has no such rows.
namespace opfit {
namespace {

// The one value that all the elements of x have, if x is computed from tests of finite values against minus infinity.
std::optional<double> foregone_result(Value x, int depth = 8) {
  const Node* n = x.producer();
  if (n == nullptr || depth == 0) return scalar_of(x);
  const bool is_equal = binary_node(x, BinaryFn::equal);
  if ((is_equal || binary_node(x, BinaryFn::not_equal)) && scalar_of(n->input(1)) == -kInfinity) {
    return is_surely_finite(n->input(0)) ? std::optional(is_equal ? 0.0 : 1.0) : std::nullopt;
  }
  const auto* reduce = n->as<Reduce>();
  if (n->as<Reshape>() || n->as<Broadcast>() ||
      (reduce && reduce->fn != ReduceFn::sum && reduce->fn != ReduceFn::prod)) {
    return foregone_result(n->input(0), depth - 1);
  }
  if (!n->as<Unary>() && !n->as<Binary>() && !n->as<Cast>()) return std::nullopt;
  Tensors operands;
  for (const Value input : n->inputs) {
    const std::optional<double> number = input.is_quantized() ? std::nullopt : foregone_result(input, depth - 1);
    if (!number) return std::nullopt;
    operands.push_back(Tensor::scalar(input.dtype(), *number));
  }
  return n->op.run(operands)[0].item();
}

// Only in float32: scores in float16 do overflow.
Outcome drop_idle_guard(Builder&, const Select&, const Node& n) {
  const Value weights = n.input(2);
  if (!weights.made_by<Softmax>() || !is_float32(weights) || weights.type() != n.output().type())
    return Outcome::no_match();
  const bool is_idle = softmax_guarded_by(n) ? is_surely_finite(weights) : foregone_result(n.input(0)) == 0.0;
  return is_idle ? weights : Outcome::no_match();
}

}  // namespace

Rules guard_rules() { return {rule<Select, drop_idle_guard>()}; }

}  // namespace opfit

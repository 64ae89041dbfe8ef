#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

Value negative_log_likelihood(Builder& b, const Node& n, Value log_probabilities) {
  Value target = n.input(1);
  const DType dtype = log_probabilities.dtype();
  Value counts;
  if (n.attributes.has("ignore_index")) {
    counts = b.binary(BinaryFn::not_equal, target, b.dim(n.attributes.integer("ignore_index"), target.dtype()));
    target = b.select(counts, target, 0);
  }
  Value weights = n.optional_input(2) ? b.gather(n.input(2), target, 0) : b.full(target.shape(), 1, dtype);
  const Value picked = b.add(GatherElements{.axis = 1}, {log_probabilities, b.unsqueeze(target, {1})});
  Value loss = b.unary(UnaryFn::neg, b.squeeze(picked, {1}));
  if (n.optional_input(2)) loss = b.times(loss, weights);
  if (counts) {
    loss = b.select(counts, loss, 0);
    weights = b.select(counts, weights, 0);
  }

  const auto total = [&](Value x) { return b.reduce(ReduceFn::sum, x, axis_range(0, x.rank()), false); };
  switch (choice(n, "reduction", {"mean", "sum", "none"})) {
    case 0:
      return b.divide(total(loss), total(weights));
    case 1:
      return total(loss);
    default:
      return loss;
  }
}

Outcome import_negative_log_likelihood(Builder& b, const Node& n) { return negative_log_likelihood(b, n, n.input(0)); }

Outcome import_softmax_cross_entropy(Builder& b, const Node& n) {
  const Value log_probabilities = softmax(b, n.input(0), 1, false, true);
  return outputs_of(n, {negative_log_likelihood(b, n, log_probabilities), log_probabilities});
}

}  // namespace

CheckedConverters loss_ops() {
  return {
      {"NegativeLogLikelihoodLoss", import_negative_log_likelihood, "ignore_index reduction"},
      {"SoftmaxCrossEntropyLoss", import_softmax_cross_entropy, "ignore_index reduction"},
  };
}

}  // namespace opfit::onnx::importing

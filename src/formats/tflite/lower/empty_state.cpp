#include <map>

#include "formats/tflite/lower/families.h"
#include "ops/rules.h"

namespace opfit::tflite::patterns {
namespace {

Value with_spare_row(Builder& b, Value x, int axis) {
  const Value zero = b.constant(Tensor::zeros(x.dtype(), {}).with_quantization(x.quantization()));
  return b.concat({x, b.broadcast_to(zero, rules::with_size(x.shape(), axis, 1))}, axis);
}

Value without_spare_row(Builder& b, Value x, int axis) { return b.slice(x, axis, 0, x.dim(axis) - 1); }

Outcome lower_loop_from_empty(Lowering& b, const Loop& op, const Node& n) {
  Values carried(n.inputs.begin() + 2, n.inputs.begin() + 2 + op.carried);
  std::map<int, int> growing;  // carried value -> the axis that gets a spare row
  for (int i = 0; i < op.carried; ++i) {
    for (int axis = 0; axis < carried[i].rank(); ++axis) {
      if (carried[i].dim(axis).low() <= 0 && carried[i].dim(axis) != n.output(i).dim(axis)) growing.emplace(i, axis);
    }
  }
  if (growing.empty()) return Outcome::no_match();

  for (const auto& [i, axis] : growing) {
    carried[i] = with_spare_row(b, carried[i], axis);
    if (carried[i].dim(axis).low() <= 0) return Outcome::no_match();  // or this pattern would match for ever
  }
  const auto make_body = [&](Builder& body, Values inputs) {
    for (const auto& [i, axis] : growing) inputs[i + 1] = without_spare_row(body, inputs[i + 1], axis);
    Values outputs = body.inline_graph(n.body("body"), inputs);
    for (const auto& [i, axis] : growing) outputs[i + 1] = with_spare_row(body, outputs[i + 1], axis);
    return outputs;
  };
  Values results =
      b.loop(n.input(0), n.input(1), carried, {n.inputs.begin() + 2 + op.carried, n.inputs.end()}, make_body);
  for (const auto& [i, axis] : growing) results[i] = without_spare_row(b, results[i], axis);
  return results;
}

}  // namespace

LoweringPatterns empty_state_patterns() { return {lowering_pattern<Loop, lower_loop_from_empty>()}; }

}  // namespace opfit::tflite::patterns

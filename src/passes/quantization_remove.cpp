#include <algorithm>
#include <cmath>

#include "passes/block_weights.h"
#include "passes/boundary.h"
#include "passes/edit/real_port.h"
#include "passes/match.h"
#include "passes/passes.h"
#include "passes/quantization_facts.h"
#include "passes/quantization_fold.h"

// Removes rounding, but keeps saturation as a Clip: quantizers drop a Relu that an encoding's range implies, and models
// from quantization-aware training depend on being clipped to their ranges.
namespace opfit {
namespace {

Value real_form(Builder& b, Value x) {
  if (!x || !x.is_quantized()) return x;
  if (!x.is_constant()) return b.dequantize(x);
  return b.constant(Tensor::deferred(x.type().dequantized(), [stored = x.constant()] { return stored.real(); }),
                    x.name());
}

// The real value of one stored number under each scale, shaped to broadcast against a tensor of this rank.
Value real_of_stored(Builder& b, const Quantization& q, int64_t stored, int rank) {
  Floats values;
  for (size_t i = 0; i < q.scales.size(); ++i) {
    values.push_back((static_cast<float>(stored) - static_cast<float>(q.zero_points[i])) * q.scales[i]);
  }
  return q.is_per_axis() ? b.along_axis(b.constant(Tensor::of_floats(values)), q.axis, rank) : b.scalar(values[0]);
}

// Bounds on a value, from the ops that make it.
Clip bounds_of(Value x) {
  for (int steps = 0; steps < 8 && x.producer() != nullptr; ++steps) {
    const Node& node = *x.producer();
    if (const auto* clip = node.as<Clip>()) return *clip;
    const auto* softmax = node.as<Softmax>();
    if ((softmax && !softmax->log) || unary_node(x, UnaryFn::sigmoid)) return {0, 1};
    if (unary_node(x, UnaryFn::tanh)) return {-1, 1};
    if (!node.as<Pool>() && (!only_selects(node) || node.as<Pad>() || node.as<Concat>())) break;
    x = node.input(0);
  }
  return {};
}

Value saturated(Builder& b, Value x, const Encoding& encoding) {
  if (encoding.quantization.is_per_axis()) {
    const Value first = real_of_stored(b, encoding.quantization, lowest(encoding.dtype), x.rank());
    const Value last = real_of_stored(b, encoding.quantization, highest(encoding.dtype), x.rank());
    return b.minimum(b.maximum(x, b.minimum(first, last)), b.maximum(first, last));
  }
  const double step = std::abs(encoding.quantization.scale());
  const auto tidy = [&](double bound) {
    return std::abs(bound - std::round(bound)) < step / 16 ? std::round(bound) : bound;
  };
  const Clip range = real_range(encoding);
  const Clip known = bounds_of(x);
  if (known.low >= range.low - step * 1.01 && known.high <= range.high + step * 1.01) return x;
  return b.clip(x, tidy(range.low), tidy(range.high));
}

Op without_dynamic(const Node& node) {
  if (const auto* conv = node.as<Conv>()) return Conv{conv->window, conv->groups, conv->channels_last};
  if (const auto* matmul = node.as<MatMul>()) return MatMul{matmul->transpose_a, matmul->transpose_b};
  return node.op;
}

// Rebuilds a node with float32 values in place of quantized ones. `unbounded` are inputs that need no saturation.
Values dequantized(Builder& b, const Node& node, Values inputs, const ValueSet& unbounded) {
  if (!node.is_core() || !node.bodies.empty() || node.as<Reinterpret>()) {  // these see the stored integers
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] && node.inputs[i].is_quantized()) inputs[i] = b.convert(inputs[i], node.inputs[i].encoding());
    }
    return b.copy(node, inputs);
  }
  for (Value& input : inputs) input = real_form(b, input);
  if (node.as<Dequantize>()) return inputs;
  if (const auto* quantize = node.as<Quantize>()) {
    return {unbounded.contains(node.input(0)) ? inputs[0] : saturated(b, inputs[0], quantize->to)};
  }
  Node plain = node;
  plain.op = without_dynamic(node);
  return b.copy(plain, inputs);
}

void dequantize_within(Graph& graph, const ValueSet& unbounded) {
  const Types results = types_of(graph.output_values());
  graph = rebuilt(graph, [&](Builder& b, const Node& node, const Values& inputs) {
    return dequantized(b, node, inputs, unbounded);
  });
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].is_quantized())
      adapt_output(graph, i, [&](Builder& b, Value x) { return b.convert(x, results[i].encoding()); });
  }
}

// Returns the inputs that have become float32.
ValueSet make_boundary_float(Graph& graph) {
  ValueSet changed;
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const Value input = graph.inputs()[i].value;
    const Reinterpret as_before{input.quantization()};
    const Encoding encoding = input.is_output() ? input.encoding() : encoding_of_input(input);
    if (encoding.quantization.empty()) continue;
    adapt_input(graph, i, input.type().with_dtype(DType::float32),
                [&](Builder& b, Value x) { return b.add(as_before, b.convert(x, encoding)); });
    changed.insert(graph.inputs()[i].value);
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    adapt_output(graph, i, [](Builder& b, Value x) { return b.dequantize(with_its_scale(x)); });
  }
  for (Node* node : graph.nodes()) {
    if (node->erased || !node->as<Reinterpret>()) continue;
    Builder b;
    b.replace(graph, *node, b.add_all(node->op, node->inputs));
  }
  graph.prune();
  return changed;
}

}  // namespace

void remove_quantization(Graph& graph) {
  dequantize_block_weights(graph);
  merge_quantized_views(graph);
  const ValueSet float_inputs = make_boundary_float(graph);
  unfold_quantization(graph);
  for_each_graph(graph, [&](Graph& each) { dequantize_within(each, &each == &graph ? float_inputs : ValueSet{}); });
  graph.prune();
}

}  // namespace opfit

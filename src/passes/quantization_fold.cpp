#include "passes/quantization_fold.h"

#include <algorithm>

#include "passes/match.h"
#include "passes/passes.h"
#include "passes/quantization_facts.h"
#include "passes/quantization_operands.h"
#include "passes/rules.h"

// Moves Dequantize down and Quantize up, past ops that only select elements, until the two enclose a single op.
namespace opfit {
namespace {

constexpr int kLongestRise = 32;

// The op with `map` applied to its attribute values: a Pad's value or a Clip's bounds. Nullopt if `map` fails for one.
std::optional<Op> with_numbers(const Node& n, const std::function<std::optional<double>(double)>& map) {
  if (const auto* pad = n.as<Pad>(); pad && pad->mode == PadMode::constant) {
    const std::optional<double> value = map(pad->value);
    return value ? std::optional<Op>(Pad{pad->before, pad->after, pad->mode, *value}) : std::nullopt;
  }
  if (const auto* clip = n.as<Clip>()) {
    const std::optional<double> low = clip->low == -kInfinity ? clip->low : map(clip->low);
    const std::optional<double> high = clip->high == kInfinity ? clip->high : map(clip->high);
    return low && high ? std::optional<Op>(Clip{*low, *high}) : std::nullopt;
  }
  return n.op;
}

// The inputs of `n`, with each data input replaced by the input of the T that produces it. Empty unless all of them
// come from a T and had the same encoding before it.
template <CoreOp T>
Values inputs_before(const Node& n) {
  if (!only_selects(n) && !n.as<Clip>() && !n.as<ArgReduce>()) return {};
  Values inputs = n.inputs;
  for (size_t i = 0; i < selected_inputs(n); ++i) {
    if (!inputs[i].made_by<T>() || inputs[i].is_quantized()) return {};
    inputs[i] = source_of(inputs[i]);
    if (inputs[i].encoding() != inputs[0].encoding()) return {};
  }
  return suits_activations(inputs[0].encoding()) ? inputs : Values{};
}

Outcome sink_dequantize(Builder& b, const Node& n) {
  const Values inputs = inputs_before<Dequantize>(n);
  if (inputs.empty()) return Outcome::no_match();
  const std::optional<Op> op = with_numbers(n, [&](double number) {
    const double kept = Tensor::scalar(DType::float32, number).converted(inputs[0].encoding()).item();
    return kept == static_cast<float>(number) ? std::optional(number) : std::nullopt;
  });
  return op ? b.dequantize(b.add(*op, inputs)) : Outcome::no_match();
}

// Sinks a Reinterpret to plain integers below the op, because ONNX pools and moves quantized tensors as plain integers.
Outcome sink_plain_view(Builder& b, const Node& n) {
  const Values inputs = inputs_before<Reinterpret>(n);
  if (inputs.empty()) return Outcome::no_match();
  const Quantization& q = inputs[0].quantization();
  const Op op =
      *with_numbers(n, [&](double stored) { return (stored - static_cast<double>(q.zero_point())) * q.scale(); });
  const Value result = b.add(op, inputs);
  return result.is_quantized() ? b.add(Reinterpret{}, result) : result;
}

// Hoists a quantizing Reinterpret above the movement op that feeds it, so that it ends up next to the graph input.
Outcome hoist_quantized_view(Builder& b, const Reinterpret& op, const Node& n) {
  const Value x = n.input(0);
  const Node* mover = x.producer();
  if (x.is_quantized() || !suits_activations(n.output().encoding()) || mover == nullptr || !is_used_once(x) ||
      !only_selects(*mover) || mover->as<Pad>() || mover->inputs.size() != 1 || mover->input(0).is_quantized()) {
    return Outcome::no_match();
  }
  return b.add(mover->op, b.add(op, mover->input(0)));
}

Value with_clip(Builder& b, const Clip& clip, Value x, const Encoding& to) {
  return is_implied_by(clip, to) ? b.convert(x, to) : b.add(clip, x, to);
}

// Builds Quantize(x) from quantized ops alone, with no float value in between. Returns null if that is not possible.
Value quantized(Builder& b, Value x, const Encoding& to, int depth) {
  if (x.made_by<Dequantize>()) return source_of(x).quantization().is_per_axis() ? Value() : b.convert(source_of(x), to);
  const Node* node = x.producer();
  if (node == nullptr || !is_used_once(x) || depth > kLongestRise) return {};

  if (const auto* clip = node->as<Clip>()) {
    const Value inner = quantized(b, node->input(0), to, depth + 1);
    return inner ? with_clip(b, *clip, inner, to) : inner;
  }
  if (only_selects(*node)) {
    Values inputs = node->inputs;
    bool has_folded = false;
    for (size_t i = 0; i < selected_inputs(*node); ++i) {
      const Value inner = quantized(b, inputs[i], to, depth + 1);
      has_folded = has_folded || inner;
      inputs[i] = inner ? inner : b.convert(inputs[i], to);
    }
    return has_folded ? b.add(node->op, inputs) : Value();
  }
  if (const auto step = constant_step(x);
      step && step->fn == BinaryFn::add && step->x.producer() && is_used_once(step->x)) {
    if (const Value biased = as_quantized_op(b, *step->x.producer(), step->constant, to)) return biased;
  }
  return as_quantized_op(b, *node, {}, to);
}

Outcome fold_into_quantize(Builder& b, const Quantize& op, const Node& n) {
  const Value x = n.input(0);
  if (x.made_by<Dequantize>() && source_of(x).encoding() == op.to) return source_of(x);
  if (x.is_quantized() || !suits_activations(op.to)) return Outcome::no_match();
  const Value folded = quantized(b, x, op.to, 0);
  return folded ? folded : Outcome::no_match();
}

bool has_quantization(const Graph& graph) {
  const std::vector<Node*> nodes = graph.nodes();
  return std::any_of(nodes.begin(), nodes.end(), [](const Node* node) {
    return node->as<Quantize>() || node->as<Dequantize>() || node->as<Reinterpret>();
  });
}

}  // namespace

void merge_quantized_views(Graph& graph) {
  const Rules views{
      {&Reinterpret::info, refold}, rule<Reinterpret, hoist_quantized_view>(), {nullptr, sink_plain_view}};
  for_each_graph(graph, [&](Graph& each) {
    if (has_quantization(each) && sweep(each, views)) each.prune();
  });
}

void fold_quantization(Graph& graph) {
  merge_quantized_views(graph);  // also merges duplicate Quantize nodes
  const Rules folds{rule<Quantize, fold_into_quantize>(), {nullptr, sink_dequantize}};
  for_each_graph(graph, [&](Graph& each) {
    if (has_quantization(each) && sweep(each, folds)) each.prune();
  });
}

}  // namespace opfit

#include "formats/onnx/integer_layers.h"

#include <algorithm>

#include "graph/patch.h"

namespace opfit::onnx {
namespace {

constexpr int kDeepest = 8;  // how many layers that only move data are looked through

bool is_one_of(const Node& n, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, n.type) != ops.end();
}

// One that the next QuantizeLinear's range implies counts as part of the layer before it.
bool is_clip(const Node& n) { return is_one_of(n, {"Relu", "Clip"}); }

// In these two, a neighbour that is still a core op gets the benefit of the doubt.
bool is_dequantized(Value x) {
  while (x.producer() && passes_quantizers(*x.producer()) && x.producer()->optional_input(0))
    x = x.producer()->inputs[0];
  return x.producer() && (x.producer()->is_core() || x.producer()->type == "DequantizeLinear");
}

bool is_quantized_next(Value y, int depth = 0) {
  return !y.is_output() && depth < kDeepest &&
         std::ranges::all_of(
             y.users(),
             [&](const Node* user) {
               if (user->is_core() || user->type == "QuantizeLinear") return true;
               const bool passes = passes_quantizers(*user) || is_clip(*user);
               return passes && !user->outputs.empty() && user->outputs[0] &&
                      is_quantized_next(user->outputs[0], depth + 1);
             });
}

// A layer that only moves data counts as one of those that it moves the data to.
bool reads_integers(const Node* reader, int depth = 0) {
  if (reader->is_core() || reader->type == "Shape") return false;
  if (!passes_quantizers(*reader)) return is_between_quantizers(*reader);
  if (depth == kDeepest || reader->outputs.empty() || !reader->outputs[0]) return false;
  const Value moved = reader->outputs[0];
  return is_quantized_next(moved) ||
         std::ranges::any_of(moved.users(), [&](const Node* next) { return reads_integers(next, depth + 1); });
}

}  // namespace

bool passes_quantizers(const Node& n) {
  return is_one_of(n, {"Reshape", "Transpose", "Squeeze", "Unsqueeze", "Slice", "MaxPool"});
}

bool is_between_quantizers(const Node& n) {
  const auto is_real = [](Value x) { return x && x.is_float(); };
  const bool has_settings = is_one_of(n, {"Clip", "Pad", "Resize", "Upsample"});
  const std::span<const Value> operands(n.inputs.data(),
                                        has_settings ? std::min<size_t>(n.inputs.size(), 1) : n.inputs.size());
  const bool is_fed = std::ranges::all_of(operands, [&](Value x) {
    return !is_real(x) || is_dequantized(x) || (is_clip(n) && x.producer() && is_quantized_next(x));
  });
  const bool is_read = std::ranges::all_of(n.outputs, [&](Value y) { return !is_real(y) || is_quantized_next(y); });
  return passes_quantizers(n) ? is_fed || is_read : is_fed && is_read;
}

bool has_mixed_readers(const Node& n) {
  const Value stored = n.optional_input(0);
  if (n.type != "DequantizeLinear" || !stored || stored.is_constant() || n.outputs.empty() || !n.outputs[0])
    return false;
  bool is_read_as_floats = n.outputs[0].is_output();
  bool is_read_as_integers = false;
  for (const Node* reader : n.outputs[0].users()) {
    if (reader->type != "Shape") (reads_integers(reader) ? is_read_as_integers : is_read_as_floats) = true;
  }
  return is_read_as_floats && is_read_as_integers;
}

void separate_mixed_readers(Graph& graph) {
  ValueSet mixed;
  for (Node* node : graph.nodes()) {
    if (has_mixed_readers(*node)) mixed.insert(node->output());
    const auto is_mixed = [&](Value x) { return mixed.contains(x); };
    if (std::ranges::none_of(node->inputs, is_mixed) || !reads_integers(node)) continue;
    Patch patch;
    Node reader = *node;
    for (Value& x : reader.inputs) {
      if (is_mixed(x)) x = patch.append(*x.producer(), {x.type()}).output();
    }
    patch.replace(graph, *node, patch.append(std::move(reader), node->output_types()).outputs);
  }
}

}  // namespace opfit::onnx

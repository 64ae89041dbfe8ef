#include "formats/openvino/lower/random.h"

#include "formats/common/noise.h"
#include "formats/openvino/openvino.h"

namespace opfit::openvino {
namespace {

// Marks a 1-D RandomUniform of which only the first elements are read, so that keep_noise_apart may lengthen it.
constexpr const char* kMayDrawMore = "#may_draw_more";

// With both seeds at 0, each layer seeds itself from the system.
Value emit_uniform(Lowering& b, const Shape& shape) {
  const Dim count = product(shape);
  // keep_noise_apart will lengthen this tensor, so no dynamic size may be read from its shape.
  const Dim drawn = count.is_known() ? count + 1 : Dim::symbol();
  const Value flat =
      emit(b, {"RandomUniform", 8}, {b.dims({count + 1}), b.scalar(0), b.scalar(1)}, {DType::float32, {drawn}},
           {{"output_type", "f32"}, {"global_seed", 0}, {"op_seed", 0}, {kMayDrawMore, 1}});
  return b.reshape(b.slice(flat, 0, 0, count), shape);
}

Value plus_constant(Graph& graph, Value size, int64_t addend) {
  if (size.is_constant()) return graph.add_constant(Tensor::of_ints({size.constant().ints()[0] + addend}));
  Node sum;
  sum.dialect = kDialect;
  sum.type = "Add";
  sum.version = 1;
  sum.attributes = {{"auto_broadcast", "numpy"}};
  sum.inputs = {size, graph.add_constant(Tensor::of_ints({addend}))};
  sum.outputs = {graph.add_value(size.type())};
  sum.sources = size.producer()->sources;
  return graph.append(std::move(sum)).output();
}

Outcome lower_random(Lowering& b, const Random& op, const Node&) {
  const Value first = emit_uniform(b, op.shape);
  return op.distribution == Distribution::normal ? normal_from_uniform(b, first, emit_uniform(b, op.shape)) : first;
}

}  // namespace

LoweringPatterns random_patterns() { return {lowering_pattern<Random, lower_random>()}; }

Value condition_for_noise(Builder& b, const Node& loop) {
  const Value go_on = loop.input(1);
  bool draws = false;
  for_each_node(loop.body("body"), [&](const Node& node) { draws = draws || node.as<Random>(); });
  bool is_constant = true;
  for (size_t i = 0; i < loop.inputs.size(); ++i) {
    const bool is_read = i < 2 || loop.body("body").inputs()[i - 1].value.is_used();
    is_constant = is_constant && (!is_read || is_weights(loop.input(i)));
  }
  if (!draws || !is_constant) return go_on;
  return b.binary(BinaryFn::logical_and, go_on, b.less(noise(b, Distribution::uniform, {}), 2.0));
}

void keep_noise_apart(Graph& graph) {
  int64_t spare = 0;
  for (Node* layer : graph.nodes()) {
    if (!layer->attributes.has(kMayDrawMore)) continue;
    layer->attributes.erase(kMayDrawMore);
    graph.set_input(*layer, 0, plus_constant(graph, layer->input(0), ++spare));
    Dim& count = layer->output().data().type.shape[0];
    count = count + spare;
  }
  if (spare > 0) graph.sort();
}

}  // namespace opfit::openvino

#include "formats/openvino/lower/random.h"

#include "formats/common/noise.h"

namespace opfit::openvino {
namespace {

// Marks a flat RandomUniform of which only the first elements are read.
constexpr const char* kMayDrawMore = "#may_draw_more";

// With both seeds at 0, each layer seeds itself from the system.
Value emit_uniform(Lowering& b, const Shape& shape) {
  const Dim count = product(shape);
  const Type flat{Kind::float32, {count.is_known() ? count : Dim::symbol()}};
  Node& layer = emit_node(b, {"RandomUniform", 8}, {b.dims({count}), b.scalar(0), b.scalar(1)}, {flat},
                          {{"output_type", "f32"}, {"global_seed", 0}, {"op_seed", 0}});
  if (!count.is_known()) layer.attributes.set({kMayDrawMore, 1});
  return b.reshape(b.slice(layer.output(), 0, 0, count), shape);
}

Outcome lower_random(Lowering& b, const Random& op, const Node&) {
  const Value first = emit_uniform(b, op.shape);
  return op.distribution == Distribution::normal ? normal_from_uniform(b, first, emit_uniform(b, op.shape)) : first;
}

}  // namespace

Spellings random_spellings() { return {spelling<Random, lower_random>()}; }

void keep_noise_apart(Graph& graph) {
  int64_t spare = 0;
  for (Node* layer : graph.nodes()) {
    if (!layer->attributes.has(kMayDrawMore)) continue;
    layer->attributes.erase(kMayDrawMore);
    Node sum;
    sum.dialect = Dialect::openvino;
    sum.type = "Add";
    sum.version = 1;
    sum.attributes = {{"auto_broadcast", "numpy"}};
    sum.inputs = {layer->input(0), graph.add_constant(Tensor::of_ints({++spare}))};
    sum.outputs = {graph.add_value(layer->input(0).type())};
    sum.sources = layer->sources;
    graph.set_input(*layer, 0, graph.append(std::move(sum)).output());
  }
  if (spare > 0) graph.sort();
}

}  // namespace opfit::openvino

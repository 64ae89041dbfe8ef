#include <algorithm>

#include "formats/openvino/lower/patterns.h"
#include "formats/openvino/openvino.h"
#include "ops/rules.h"

// Writes caches as OpenVINO's own exporters do, since its devices fuse only that form with attention: a ReadValue that
// starts empty, a Gather that reorders the batch, the model's own layers, and an Assign.
namespace opfit::openvino {
namespace {

constexpr int kVariableOpset = 6;

Value port_named(const std::vector<Port>& ports, const std::string& name) {
  return std::ranges::find(ports, name, &Port::name)->value;
}

// The indices by which the model itself reorders the batch of `cache`, or null.
Value own_order(Value cache) {
  for (const Node* user : cache.users()) {
    if (user->type == "Gather" && user->input(1).rank() == 1 && known_scalar(user->input(2)) == 0.0)
      return user->input(1);
  }
  return {};
}

Value add_order_input(Graph& graph, Dim batch) {
  std::string name = "beam_idx";
  while (std::ranges::count(graph.inputs(), name, &Port::name) > 0) name += '_';
  return graph.add_input({DType::int32, {batch}}, name);
}

// Zeros of the cache's shape, with no tokens.
Value empty_cache(Lowering& b, Value cache, int axis, Value order) {
  const Shape shape = rules::with_size(cache.shape(), axis, 0);
  const Shape rest = rules::part_of(shape, 1, cache.rank());
  require(is_known(rest), "the cache \"{}\" is {}; only its batch and its length may be dynamic", cache.name(),
          cache.type());
  Value sizes;
  if (shape[0].is_known()) {
    sizes = b.dims(shape);
  } else {
    const Value batch = emit(b, {"ShapeOf", 3}, {order}, {DType::int64, {1}}, {{"output_type", "i64"}});
    sizes = emit(b, {"Concat"}, {batch, b.dims(rest)}, {DType::int64, {cache.rank()}}, {{"axis", 0}});
  }
  return emit(b, {"Broadcast", 3}, {b.scalar(0, cache.dtype()), sizes}, cache.type().with_shape(shape),
              {{"mode", "numpy"}});
}

Value read_variable(Lowering& b, const std::string& name, Value cache, Value initial) {
  Strings sizes;
  for (const Dim size : cache.shape()) sizes.push_back(size.is_known() ? to_string(size) : "?");
  Node& read = emit_node(
      b, {"ReadValue", kVariableOpset}, {initial}, {cache.type()},
      {{"variable_id", name}, {"variable_type", element_type_of(cache.dtype())}, {"variable_shape", join(sizes, ",")}});
  read.has_effects = true;
  read.name = name + "/ReadValue";
  read.output().data().name = name;
  return read.output();
}

}  // namespace

void hold_state(Model& model, const std::vector<GrowingState>& state, const LowerOptions& options) {
  Graph& graph = model.graph;
  Lowering reading(kFormat, options);
  Lowering writing(kFormat, options);
  std::vector<std::pair<Value, Value>> replacements;
  Value added_order;
  for (const GrowingState& each : state) {
    const Value before = port_named(graph.inputs(), each.input);
    const Value after = port_named(graph.outputs(), each.output);
    const bool needs_order = each.axis != 0 && !own_order(before);
    if (needs_order && !added_order) added_order = add_order_input(graph, before.dim(0));
    const Value order = needs_order ? added_order : own_order(before);

    Value held = read_variable(reading, each.input, before, empty_cache(reading, before, each.axis, order));
    if (needs_order)
      held = emit(reading, {"Gather", 8}, {held, order, reading.dim(0)}, held.type(), {{"batch_dims", 0}});
    replacements.emplace_back(before, held);

    graph.extras.set({kCachePrecision, element_type_of(before.dtype())});

    after.data().name = each.output;
    emit_node(writing, {"Assign", kVariableOpset}, {after}, {after.type()}, {{"variable_id", each.input}}).has_effects =
        true;
  }
  reading.prepend_to(graph);
  writing.append_to(graph);
  for (const auto& [before, held] : replacements) graph.replace_uses(before, held);

  std::vector<Port> inputs = graph.inputs();
  std::vector<Port> outputs = graph.outputs();
  std::erase_if(inputs,
                [&](const Port& port) { return std::ranges::count(state, port.name, &GrowingState::input) > 0; });
  std::erase_if(outputs,
                [&](const Port& port) { return std::ranges::count(state, port.name, &GrowingState::output) > 0; });
  graph.set_inputs(std::move(inputs));
  graph.set_outputs(std::move(outputs));
  graph.sort();
  if (added_order) {
    model.notes.push_back(fmt::format(
        "The new input \"{}\" reorders the batch for beam search; otherwise give it 0, 1, ...", added_order.name()));
  }
}

}  // namespace opfit::openvino

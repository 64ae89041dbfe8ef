#include "compile/port_edits.h"

#include <algorithm>

namespace opfit {
namespace {

using Ports = std::vector<PortSpec>;

Ints sizes_of(const PortSpec& port) {
  Ints sizes;
  for (const Dim size : port.type.shape) sizes.push_back(size.is_known() ? size.value() : -1);
  return sizes;
}

PortShapes shapes_of(const Outline& model) {
  PortShapes shapes{.first_input_is_float =
                        !model.inputs.empty() && to_string(model.inputs[0].type.dtype).starts_with("float")};
  for (const PortSpec& port : model.inputs) shapes.inputs.push_back(sizes_of(port));
  for (const PortSpec& port : model.outputs) shapes.outputs.push_back(sizes_of(port));
  return shapes;
}

std::optional<size_t> index_of(const Ports& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &PortSpec::name);
  return found == ports.end() ? std::nullopt : std::optional<size_t>(found - ports.begin());
}

// `changes` has one entry for each of the ports that the cut left, which are `after_cut`.
std::vector<PortEdit> edits_of(const Ports& source, const Ports& after_cut, const std::vector<PortChange>& changes,
                               const Ports& result) {
  std::vector<PortEdit> edits;
  for (const PortSpec& port : result) {
    PortEdit& edit = edits.emplace_back(PortEdit{port.name, index_of(source, port.name), sizes_of(port)});
    const size_t index = index_of(after_cut, port.name).value_or(changes.size());
    if (index >= changes.size()) continue;
    const PortChange& change = changes[index];
    edit.perm = change.perm;
    edit.reverses_channels = change.preprocessing.reverse_channels;
    edit.mean = change.preprocessing.mean;
    edit.scale = change.preprocessing.scale;
    const bool are_known = change.before.dtype != DType::unknown && change.after.dtype != DType::unknown;
    if (are_known && (change.before.dtype != change.after.dtype || !change.after.quantization.empty())) {
      edit.before = change.before;
      edit.after = change.after;
    }
  }
  return edits;
}

void mark_resized_inputs(const std::vector<FixedShape>& shapes, ModelEdit& edit) {
  for (PortEdit& input : edit.inputs) {
    const auto fixed = std::ranges::find(shapes, input.name, &FixedShape::input);
    input.is_resized =
        input.source_index && fixed != shapes.end() && fixed->sizes != edit.source.inputs[*input.source_index];
  }
}

}  // namespace

ModelEdit port_edits(const Compiled& compiled) {
  const Outline& source = compiled.source;
  const Outline cut = compiled.reference.edited ? outline_of(compiled.reference.edited->graph) : source;
  const Outline result = outline_of(compiled.model.graph);
  ModelEdit edit{.source = shapes_of(source),
                 .result = shapes_of(result),
                 .inputs = edits_of(source.inputs, cut.inputs, compiled.io_map.inputs, result.inputs),
                 .outputs = edits_of(source.outputs, cut.outputs, compiled.io_map.outputs, result.outputs),
                 .changes_precision = compiled.quantize != QuantizeMode::keep};
  mark_resized_inputs(compiled.reference.shapes, edit);
  return edit;
}

}  // namespace opfit

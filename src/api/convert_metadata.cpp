#include "api/convert_metadata.h"

#include <algorithm>

#include "api/describe.h"
#include "api/scaling/statement.h"
#include "formats/metadata.h"

namespace opfit {
namespace {

using PortInfos = std::vector<PortInfo>;

PortInfos described(const std::vector<Port>& ports) {
  PortInfos infos;
  for (const Port& port : ports) infos.push_back(describe(port));
  return infos;
}

PortShapes shapes_of(const PortInfos& inputs, const PortInfos& outputs) {
  PortShapes shapes{.first_input_is_float = !inputs.empty() && inputs[0].type.starts_with("float")};
  for (const PortInfo& port : inputs) shapes.inputs.push_back(port.shape);
  for (const PortInfo& port : outputs) shapes.outputs.push_back(port.shape);
  return shapes;
}

std::optional<size_t> index_of(const PortInfos& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &PortInfo::name);
  return found == ports.end() ? std::nullopt : std::optional<size_t>(found - ports.begin());
}

// `changes` has one entry for each of the ports that the cut left, which are `after_cut`.
std::vector<PortEdit> edits_of(const PortInfos& source, const PortInfos& after_cut,
                               const std::vector<PortChange>& changes, const PortInfos& result) {
  std::vector<PortEdit> edits;
  for (const PortInfo& port : result) {
    PortEdit& edit = edits.emplace_back(PortEdit{port.name, index_of(source, port.name), port.shape});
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

void mark_resized_inputs(const Conversion& conversion, ModelEdit& edit) {
  for (PortEdit& input : edit.inputs) {
    const auto fixed = std::ranges::find(conversion.fixed_shapes, input.name, &FixedShape::input);
    input.is_resized = input.source_index && fixed != conversion.fixed_shapes.end() &&
                       fixed->sizes != edit.source.inputs[*input.source_index];
  }
}

// The result may be saved beside the source's config, which is not true of it. Its own metadata then overrules that.
void note_scaling_by_config(const Conversion& conversion, PortEdit& input) try {
  const bool is_changed = input.is_rescaled() || input.reverses_channels;
  if (!is_changed || input.source_index != 0 || input.shape.size() < 3) return;
  if (const std::optional<PictureStatement> config = pictures_by_config(conversion.options.model)) {
    input.scaling_by_config = PixelScaling{config->mean, config->scale, !config->is_bgr};
  }
} catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): a damaged config is refused where data depends on it
}

}  // namespace

void carry_metadata(Conversion& conversion) {
  const ModelInfo& source = conversion.result.source;
  const std::optional<Model>& cut = conversion.edited_source;
  const PortInfos inputs = described(conversion.model.graph.inputs());
  const PortInfos outputs = described(conversion.model.graph.outputs());
  ModelEdit edit{.source = shapes_of(source.inputs, source.outputs),
                 .result = shapes_of(inputs, outputs),
                 .inputs = edits_of(source.inputs, cut ? described(cut->graph.inputs()) : source.inputs,
                                    conversion.io_map.inputs, inputs),
                 .outputs = edits_of(source.outputs, cut ? described(cut->graph.outputs()) : source.outputs,
                                     conversion.io_map.outputs, outputs),
                 .changes_precision = !conversion.quantize_mode.empty()};
  mark_resized_inputs(conversion, edit);
  if (!edit.inputs.empty()) note_scaling_by_config(conversion, edit.inputs[0]);
  carry_metadata(conversion.model, conversion.format.dialect, edit);
}

}  // namespace opfit

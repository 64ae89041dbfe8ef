#include <algorithm>

#include "api/arguments.h"
#include "api/conversion.h"
#include "api/layout.h"
#include "data/prepare.h"
#include "passes/edit/boundary_dtype.h"
#include "passes/passes.h"

// The edits that are made on the imported model. Each is also noted in the I/O map.
namespace opfit {
namespace {

const Port& input_port(const Conversion& conversion, size_t index) { return conversion.model.graph.inputs()[index]; }

std::optional<Dim> channel_count_of(const Conversion& conversion, size_t index) {
  const std::optional<int> axis = conversion.io_map.inputs[index].preprocessing.channel_axis;
  return axis ? std::optional(input_port(conversion, index).value.dim(*axis)) : std::nullopt;
}

void assign_numbers(Conversion& conversion, const Strings& texts, Floats Preprocessing::* member,
                    std::string_view flag) {
  std::vector<PortChange>& inputs = conversion.io_map.inputs;
  for (const std::string& text : texts) {
    const auto [name, list] = parse_assignment(text);
    const Floats numbers = parse_floats(list, flag);
    if (!name.empty() || inputs.size() == 1) {
      inputs.at(input_named(conversion, name)).preprocessing.*member = numbers;
      continue;
    }
    bool is_used = false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::optional<Dim> channels = channel_count_of(conversion, i);
      if (!channels || (numbers.size() > 1 && *channels != std::ssize(numbers))) continue;
      inputs[i].preprocessing.*member = numbers;
      is_used = true;
    }
    if (!is_used) bad_input("no input is an image that {} {} suits; name one, as NAME={}", flag, list, list);
  }
}

void choose_reversed_inputs(Conversion& conversion) {
  bool any = false;
  for (PortChange& input : conversion.io_map.inputs) {
    input.preprocessing.reverse_channels = channel_count_of(conversion, input.index) == Dim(3);
    any = any || input.preprocessing.reverse_channels;
  }
  if (!any) bad_input("no input is known to have 3 channels, so none can be reversed; --layout tells where they are");
}

std::string preprocessing_note(const std::string& input, const Preprocessing& steps) {
  const auto list = [](const Floats& numbers) {
    Strings words;
    for (const float number : numbers) words.push_back(fmt::format("{:g}", number));
    return join(words, ",");
  };
  Strings actions;
  if (steps.reverse_channels) actions.emplace_back("reverses the channels");
  if (!steps.mean.empty()) actions.push_back("subtracts " + list(steps.mean));
  if (!steps.scale.empty()) actions.push_back("divides by " + list(steps.scale));
  return actions.empty() ? "" : fmt::format("For \"{}\", the model now {}.", input, join(actions, ", then "));
}

void build_in_preprocessing(Conversion& conversion) {
  const EditOptions& edit = conversion.options.edit;
  if (edit.means.empty() && edit.scales.empty() && !edit.reverse_channels) return;
  for (PortChange& input : conversion.io_map.inputs) {
    const Port& port = input_port(conversion, input.index);
    input.preprocessing.channel_axis =
        axis_of(conversion, port.name, port.value.rank(), 'c', find_channel_axis(port.value));
  }
  assign_numbers(conversion, edit.means, &Preprocessing::mean, "--mean");
  assign_numbers(conversion, edit.scales, &Preprocessing::scale, "--scale");
  if (edit.reverse_channels) choose_reversed_inputs(conversion);

  for (const PortChange& input : conversion.io_map.inputs) {
    const std::string name = input_port(conversion, input.index).name;
    const std::string note = preprocessing_note(name, input.preprocessing);
    if (note.empty()) continue;
    add_preprocessing(conversion.model, name, input.preprocessing);
    conversion.model.notes.push_back(note);
  }
}

void note_transpose(PortChange& port, const Perm& perm) { port.perm = port.perm ? port.perm->then(perm) : perm; }

void apply_layouts(Conversion& conversion) {
  Graph& graph = conversion.model.graph;
  for (const std::string& text : conversion.options.edit.layouts) {
    const std::string name = parse_assignment(text).name;
    const bool is_output = std::any_of(graph.outputs().begin(), graph.outputs().end(),
                                       [&](const Port& port) { return port.name == name; });
    const size_t index = is_output ? output_index(graph, name) : input_named(conversion, name);
    const Port port = (is_output ? graph.outputs() : graph.inputs())[index];
    const auto [from, to] = layouts_of(conversion, port.name);
    const std::string old_layout = parse_layout(from, port.value.rank());
    if (to.empty()) continue;
    const Perm perm = layout_change(old_layout, parse_layout(to, port.value.rank()));
    if (perm.is_identity()) continue;
    (is_output ? transpose_output : transpose_input)(graph, index, perm);
    note_transpose((is_output ? conversion.io_map.outputs : conversion.io_map.inputs).at(index), perm);
    conversion.model.notes.push_back(fmt::format("\"{}\" is now {}, not {}.", port.name, to, from));
  }
}

void move_channels_last(Conversion& conversion) {
  const Graph& graph = conversion.model.graph;
  const Values old_inputs = graph.input_values();
  const Values old_outputs = graph.output_values();
  make_boundary_channels_last(conversion.model);
  const auto note_changes = [](std::vector<PortChange>& ports, const Values& before, const Values& after) {
    for (PortChange& port : ports) {
      const Value now = after.at(port.index);
      if (now != before.at(port.index)) note_transpose(port, Perm::to_channels_last(now.rank()));
    }
  };
  note_changes(conversion.io_map.inputs, old_inputs, graph.input_values());
  note_changes(conversion.io_map.outputs, old_outputs, graph.output_values());
}

DType boundary_dtype(const std::string& name) {
  const DType dtype = dtype_named(name).value_or(DType::unknown);
  if (dtype != DType::int8 && dtype != DType::uint8 && dtype != DType::int16 && dtype != DType::float32) {
    bad_input("--io-type takes int8, uint8, int16 or float32, not \"{}\"", name);
  }
  return dtype;
}

}  // namespace

void edit_interface(Conversion& conversion) {
  const EditOptions& edit = conversion.options.edit;
  build_in_preprocessing(conversion);
  apply_layouts(conversion);
  if (edit.channels_last) move_channels_last(conversion);
}

DType io_dtype_of(const Conversion& conversion) {
  const std::string& asked = conversion.options.edit.io_type;
  if (!asked.empty()) return boundary_dtype(asked);
  const DType needed = conversion.target.quantization.boundary;
  if (needed == DType::unknown || !conversion.quantize_mode.starts_with("int")) return DType::unknown;
  return conversion.quantize_mode == "int16" ? DType::int16 : needed;
}

void set_io_type(const Conversion& conversion, Model& model) {
  const DType dtype = io_dtype_of(conversion);
  if (dtype == DType::unknown) return;
  (conversion.options.edit.io_type.empty() ? prefer_boundary_dtype : set_boundary_dtype)(model, dtype);
}

}  // namespace opfit

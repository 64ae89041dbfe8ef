#include "compile/edit.h"

#include <algorithm>

#include "compile/ports.h"
#include "passes/boundary.h"
#include "passes/edit.h"
#include "passes/edit/output_scale.h"
#include "passes/edit/real_port.h"
#include "passes/passes.h"

namespace opfit {
namespace {

using PortChanges = std::vector<PortChange>;

std::optional<Dim> channel_count(const Graph& graph, const PortChange& input) {
  const std::optional<int> axis = input.preprocessing.channel_axis;
  return axis ? std::optional(graph.inputs()[input.index].value.dim(*axis)) : std::nullopt;
}

std::string listed(const Floats& numbers, fmt::format_string<const float&> format) {
  Strings words;
  for (const float& number : numbers) words.push_back(fmt::format(format, number));
  return join(words, ",");
}

// The indices of the inputs that a mean or a scale is for.
std::vector<size_t> inputs_for(const ChannelNumbers& given, std::string_view flag, const Graph& graph,
                               const PortChanges& inputs, const PortLookup& ports) {
  if (!given.input.empty() || inputs.size() == 1) return {ports.input(given.input)};
  std::vector<size_t> images;
  for (const PortChange& input : inputs) {
    const std::optional<Dim> channels = channel_count(graph, input);
    if (channels && (given.numbers.size() == 1 || *channels == std::ssize(given.numbers)))
      images.push_back(input.index);
  }
  if (images.empty()) {
    const std::string list = listed(given.numbers, "{}");
    bad_input("no input is an image that {} {} suits; name one, as NAME={}", flag, list, list);
  }
  return images;
}

void choose_reversed_inputs(const Graph& graph, PortChanges& inputs) {
  bool any = false;
  for (PortChange& input : inputs) {
    input.preprocessing.reverse_channels = channel_count(graph, input) == Dim(3);
    any = any || input.preprocessing.reverse_channels;
  }
  if (!any) bad_input("no input is known to have 3 channels, so none can be reversed; --layout tells where they are");
}

// Fills in each input's Preprocessing.
void choose_preprocessing(const Graph& graph, const Edits& edits, PortChanges& inputs) {
  const PortLookup ports(graph, edits, inputs.size());
  for (PortChange& input : inputs) {
    const Port& port = graph.inputs()[input.index];
    input.preprocessing.channel_axis = ports.axis(port, 'c', find_channel_axis(port.value));
  }
  for (const ChannelNumbers& mean : edits.means) {
    for (const size_t i : inputs_for(mean, "--mean", graph, inputs, ports))
      inputs.at(i).preprocessing.mean = mean.numbers;
  }
  for (const ChannelNumbers& scale : edits.scales) {
    for (const size_t i : inputs_for(scale, "--scale", graph, inputs, ports))
      inputs.at(i).preprocessing.scale = scale.numbers;
  }
  if (edits.reverse_channels) choose_reversed_inputs(graph, inputs);
}

std::string preprocessing_note(const std::string& input, const Preprocessing& steps) {
  Strings actions;
  if (steps.reverse_channels) actions.emplace_back("reverses the channels");
  if (!steps.mean.empty()) actions.push_back("subtracts " + listed(steps.mean, "{:g}"));
  if (!steps.scale.empty()) actions.push_back("divides by " + listed(steps.scale, "{:g}"));
  return actions.empty() ? "" : fmt::format("For \"{}\", the model now {}.", input, join(actions, ", then "));
}

void build_in_preprocessing(Model& model, const Edits& edits, PortChanges& inputs) {
  if (edits.means.empty() && edits.scales.empty() && !edits.reverse_channels) return;
  choose_preprocessing(model.graph, edits, inputs);
  for (const PortChange& input : inputs) {
    const std::string name = model.graph.inputs()[input.index].name;
    const std::string note = preprocessing_note(name, input.preprocessing);
    if (note.empty()) continue;
    add_preprocessing(model, name, input.preprocessing);
    model.notes.push_back(note);
  }
}

void record_transpose(PortChange& port, const Perm& perm) { port.perm = port.perm ? port.perm->then(perm) : perm; }

void apply_layouts(Model& model, const Edits& edits, IoMap& io_map) {
  Graph& graph = model.graph;
  const PortLookup ports(graph, edits, io_map.inputs.size());
  for (const auto& [name, from, to] : edits.layouts) {
    const bool is_output = std::ranges::find(graph.outputs(), name, &Port::name) != graph.outputs().end();
    const size_t index = is_output ? output_index(graph, name) : ports.input(name);
    const Port port = (is_output ? graph.outputs() : graph.inputs())[index];
    const std::string old_axes = from.axes(port.value.rank());
    if (!to) continue;
    const Perm perm = layout_change(old_axes, to->axes(port.value.rank()));
    if (perm.is_identity()) continue;
    (is_output ? transpose_output : transpose_input)(graph, index, perm);
    record_transpose((is_output ? io_map.outputs : io_map.inputs).at(index), perm);
    model.notes.push_back(fmt::format("\"{}\" is now {}, not {}.", port.name, to->name, from.name));
  }
}

void move_channels_last(Model& model, IoMap& io_map) {
  const Values old_inputs = model.graph.input_values();
  const Values old_outputs = model.graph.output_values();
  make_boundary_channels_last(model);
  const auto record_changes = [](PortChanges& ports, const Values& before, const Values& after) {
    for (PortChange& port : ports) {
      const Value now = after.at(port.index);
      if (now != before.at(port.index)) record_transpose(port, Perm::to_channels_last(now.rank()));
    }
  };
  record_changes(io_map.inputs, old_inputs, model.graph.input_values());
  record_changes(io_map.outputs, old_outputs, model.graph.output_values());
}

void quantize_inputs(Graph& graph, const Edits& edits, size_t input_count) {
  for (const auto& [name, encoding] : edits.quantized_inputs) {
    const size_t index = PortLookup(graph, edits, input_count).input(name);
    const Port port = graph.inputs()[index];
    if (!port.value.is_float())
      bad_input("the input \"{}\" is {}, so it cannot be given a scale", port.name, port.value.dtype());
    adapt_input(graph, index, port.value.type().with_encoding(encoding),
                [&](Builder& b, Value x) { return stored_as_input(b, x, port.value); });
  }
}

// Gives an input of a tail the element type and the layout of the head's output.
void follow_head(Graph& graph, const PortChange& output, PortChanges& inputs) {
  PortChange& change = inputs.at(output.index);
  if (output.before != output.after) {
    const Value input = graph.inputs()[output.index].value;
    adapt_input(graph, output.index, input.type().with_encoding(output.after),
                [&](Builder& b, Value x) { return stored_as_input(b, x, input); });
  }
  if (output.perm) transpose_input(graph, output.index, *output.perm);
  change.perm = output.perm;
}

}  // namespace

IoMap edit_interface(Model& model, IoMap io_map, const Edits& edits, MissedOptions* missed) {
  build_in_preprocessing(model, edits, io_map.inputs);
  apply_layouts(model, edits, io_map);
  if (edits.channels_last) move_channels_last(model, io_map);
  if (missed && has_channels_first_port(model.graph)) missed->channels_last = true;
  quantize_inputs(model.graph, edits, io_map.inputs.size());
  for (const PortChange& output : edits.head_outputs) follow_head(model.graph, output, io_map.inputs);
  return io_map;
}

IoMap scale_outputs(Model& model, IoMap io_map, const Edits& edits) {
  for (const OutputFactors& scaling : edits.output_factors) {
    PortChange& change = io_map.outputs.at(scaling.output);
    change.factors = scaling.factors;
    change.factor_axis = scaling.axis;
    const int axis = change.perm ? change.perm->position_of(scaling.axis) : scaling.axis;
    multiply_output(model.graph, change.index, scaling.factors, axis);
  }
  return io_map;
}

bool has_integer_outputs(const Profile& target, const CompileOptions& options) {
  return target.quantization.required || !target.compiler.empty() || is_integer(io_dtype_for(target, options));
}

DType io_dtype_for(const Profile& target, const CompileOptions& options) {
  if (options.edits.io_dtype != DType::unknown) return options.edits.io_dtype;
  const DType needed = target.quantization.boundary;
  if (needed == DType::unknown || !is_calibrated(options.quantize)) return DType::unknown;
  return options.quantize == QuantizeMode::int16 ? DType::int16 : needed;
}

void set_io_dtype(Model& model, const Profile& target, const CompileOptions& options) {
  const DType dtype = io_dtype_for(target, options);
  if (dtype == DType::unknown) return;
  (options.edits.io_dtype == DType::unknown ? prefer_boundary_dtype : set_boundary_dtype)(model, dtype);
}

}  // namespace opfit

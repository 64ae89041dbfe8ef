#include <algorithm>

#include "api/arguments.h"
#include "api/conversion.h"
#include "api/layout.h"
#include "formats/formats.h"
#include "support/words.h"

// The edits that are made on the model as read.
namespace opfit {
namespace {

Strings names_of(const std::vector<Port>& ports) {
  Strings names;
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

// "a,b" is two names, unless the model has a tensor or a layer of that very name.
Strings split_names(const Strings& lists, const Graph& graph) {
  Strings names;
  for (const std::string& list : lists) {
    bool is_name = false;
    for (const Node* node : graph.nodes()) {
      is_name = is_name || node->name == list;
      for (const Value x : node->outputs) is_name = is_name || (x && x.name() == list);
    }
    for (const Port& port : graph.inputs()) is_name = is_name || port.name == list;
    const Strings parts = is_name ? Strings{list} : split_list(list);
    names.insert(names.end(), parts.begin(), parts.end());
  }
  return names;
}

DType dtype_of_text(const std::string& text) {
  const std::optional<DType> dtype = dtype_named(text);
  if (!dtype) bad_input("\"{}\" is not an element type such as float32 or int64", text);
  return *dtype;
}

// Importing works out the types that a file leaves open. Past an op that it does not know, the user must give them.
std::optional<Type> look_up_type(const Conversion& conversion, const std::string& tensor) {
  Model copy = conversion.model.clone();
  Value found;
  for (const Node* node : copy.graph.nodes()) {
    for (const Value x : node->outputs) found = x && x.name() == tensor ? x : found;
  }
  const std::vector<FixedShape> shapes = parse_shapes(conversion.options.edit.shapes);
  for (const FixedShape& shape : shapes) {
    const Strings inputs = names_of(copy.graph.inputs());
    const bool is_input = shape.input.empty() ? conversion.options.edit.start_at.empty() && inputs.size() == 1
                                              : std::count(inputs.begin(), inputs.end(), shape.input) > 0;
    if (is_input) set_input_shape(copy.graph, shape.input, shape.sizes);
  }
  if (found) {
    copy.graph.set_outputs({{tensor, found}});
    importer_of(copy.origin).import_ops(copy, {});
    const Type& type = copy.graph.outputs()[0].value.type();
    if (type.is_complete()) return format_of(copy.origin).quantizes_in_types ? type : type.with_dtype(type.dtype);
  }

  DType dtype = DType::float32;
  for (const std::string& text : conversion.options.edit.types) {
    if (const Assignment type = parse_assignment(text); type.name == tensor) dtype = dtype_of_text(type.value);
  }
  for (const FixedShape& shape : shapes) {
    if (shape.input == tensor) return Type::unknown(dtype).with_shape(Shape(shape.sizes.size(), 1));
  }
  return std::nullopt;
}

bool cut_model(Conversion& conversion) {
  const Graph& graph = conversion.model.graph;
  Strings start_at = split_names(conversion.options.edit.start_at, graph);
  Strings stop_at = split_names(conversion.options.edit.stop_at, graph);
  if (start_at == names_of(graph.inputs())) start_at.clear();
  if (stop_at == names_of(graph.outputs())) stop_at.clear();
  cut(conversion.model, start_at, stop_at, [&](const std::string& tensor) { return look_up_type(conversion, tensor); });
  return !start_at.empty() || !stop_at.empty();
}

std::vector<FixedShape> batch_shapes(const Conversion& conversion) {
  const int batch = conversion.options.edit.batch;
  if (batch < 0) bad_input("the batch size cannot be {}", batch);
  std::vector<FixedShape> shapes;
  for (const Port& port : conversion.model.graph.inputs()) {
    if (batch == 0 || (port.value.type().ranked && port.value.rank() == 0)) continue;
    if (!port.value.type().ranked) bad_input("the input \"{}\" has no shape, so it needs --shape", port.name);
    const std::optional<int> axis = axis_of(conversion, port.name, port.value.rank(), 'n', 0);
    if (!axis) continue;
    FixedShape& shape = shapes.emplace_back(FixedShape{port.name});
    for (const Dim size : port.value.shape()) shape.sizes.push_back(size.is_known() ? size.value() : -1);
    shape.sizes[*axis] = batch;
  }
  return shapes;
}

// Returns whether a size changed that the file had fixed, which its runtime would not accept.
bool fix_shapes(Conversion& conversion) {
  Graph& graph = conversion.model.graph;
  std::vector<FixedShape> shapes = parse_shapes(conversion.options.edit.shapes);
  if (!shapes.empty() && conversion.options.edit.batch != 0) bad_input("give either shapes or a batch size, not both");
  if (shapes.empty()) shapes = batch_shapes(conversion);

  bool overrides = false;
  for (FixedShape& shape : shapes) {
    const Port& port = graph.inputs()[input_named(conversion, shape.input)];
    const Type before = port.value.type();
    shape.input = port.name;
    set_input_shape(graph, shape.input, shape.sizes);
    for (int axis = 0; axis < before.rank(); ++axis) {
      overrides = overrides || (before.shape[axis].is_known() && before.shape[axis] != port.value.dim(axis));
    }
  }
  conversion.fixed_shapes = shapes;
  return overrides;
}

void check_types(const Conversion& conversion) {
  for (const std::string& text : conversion.options.edit.types) {
    const auto [name, type] = parse_assignment(text);
    const Port& port = conversion.model.graph.inputs()[input_named(conversion, name)];
    if (dtype_of_text(type) != port.value.dtype()) {
      bad_input("the input \"{}\" is {}, and cannot be made {}", port.name, port.value.dtype(), type);
    }
  }
}

Tensor parse_values(std::string text) {
  std::replace_if(text.begin(), text.end(), [](char c) { return c == '[' || c == ']' || c == ','; }, ' ');
  std::vector<double> values;
  for (const std::string& word : split_list(lowercase(text), ' ')) {
    const std::optional<double> number = word == "true" ? 1 : word == "false" ? 0 : parse_number(word);
    if (!number && !word.empty()) bad_input("an input cannot be frozen to \"{}\", which is not a number", word);
    if (number) values.push_back(*number);
  }
  return Tensor::of(values.size() == 1 ? Ints{} : Ints{std::ssize(values)}, values);
}

void freeze_inputs(Conversion& conversion) {
  std::vector<Assignment> frozen;
  for (const std::string& text : conversion.options.edit.frozen) {
    Assignment& input = frozen.emplace_back(parse_assignment(text));
    input.name = conversion.model.graph.inputs()[input_named(conversion, input.name)].name;
  }
  for (const Assignment& input : frozen) {
    freeze_input(conversion.model.graph, input.name, parse_values(input.value));
    std::erase_if(conversion.fixed_shapes, [&](const FixedShape& shape) { return shape.input == input.name; });
  }
}

}  // namespace

size_t input_named(const Conversion& conversion, const std::string& name) {
  const Graph& graph = conversion.model.graph;
  const Strings own = names_of(graph.inputs());
  const Strings& starts = conversion.options.edit.start_at;
  const size_t start = std::find(starts.begin(), starts.end(), name) - starts.begin();
  const bool is_own = std::find(own.begin(), own.end(), name) != own.end();
  if (!is_own && start < std::min(starts.size(), own.size())) return start;
  return name.empty() && conversion.io_map.inputs.size() == 1 ? 0 : input_index(graph, name);  // state does not count
}

void cut_and_fix_shapes(Conversion& conversion) {
  const bool is_cut = cut_model(conversion);
  const bool overrides = fix_shapes(conversion);
  check_types(conversion);
  freeze_inputs(conversion);
  complete_interface(conversion.model);
  const Graph& graph = conversion.model.graph;
  conversion.io_map = IoMap::identity(graph.inputs().size(), graph.outputs().size());
  if (is_cut || overrides || !conversion.options.edit.frozen.empty())
    conversion.edited_source = conversion.model.clone();
}

bool asks_for_new_layers(const ConvertOptions& options) {
  const EditOptions& edit = options.edit;
  const CalibrationOptions& calibration = options.calibration;
  return !options.quantize.empty() || !calibration.sources.empty() || !calibration.cache.empty() || calibration.blind ||
         options.opset != 0 || edit.channels_last || edit.reverse_channels || !edit.means.empty() ||
         !edit.scales.empty() || !edit.layouts.empty() || !edit.io_type.empty();
}

bool fixes_sizes(const EditOptions& edit) { return !edit.shapes.empty() || edit.batch != 0; }

bool is_written_as_read(Conversion& conversion) {
  const ConvertOptions& options = conversion.options;
  const EditOptions& edit = options.edit;
  const bool asks_more = !options.target.empty() || !options.avoid.empty() || asks_for_new_layers(options);
  const bool is_cut = !edit.start_at.empty() || !edit.stop_at.empty();
  if (!is_cut || asks_more || conversion.model.origin != conversion.format.dialect) return false;
  if (!conversion.fixed_shapes.empty() || !edit.frozen.empty()) {  // these need the passes, if those can be had
    Model copy = conversion.model.clone();
    if (conversion.format.importer->import_ops(copy, {}).empty()) return false;
  }
  conversion.model.notes.emplace_back("The layers that remain are as they were.");
  return true;
}

}  // namespace opfit

#include "compile/cut.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compile/ports.h"
#include "formats/formats.h"
#include "passes/edit/labels.h"

namespace opfit {
namespace {

Strings names_of(const std::vector<Port>& ports) {
  Strings names;
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

using TypesByName = std::map<std::string, Type, std::less<>>;

// Importing works out the types that a file leaves open.
TypesByName imported_types(const Model& model, const Edits& edits, const Strings& tensors) {
  Model copy = model.clone();
  std::map<std::string, Value> found;
  const std::set<std::string> wanted(tensors.begin(), tensors.end());
  for (const Node* node : copy.graph.nodes()) {
    for (const Value x : node->outputs) {
      if (x && wanted.contains(x.name())) found[x.name()] = x;
    }
  }
  for (const FixedShape& shape : with_labels_resolved(copy.graph, edits.shapes)) {
    const Strings inputs = names_of(copy.graph.inputs());
    const bool is_input = shape.input.empty() ? edits.start_at.empty() && inputs.size() == 1
                                              : std::ranges::count(inputs, shape.input) > 0;
    if (is_input) set_input_shape(copy.graph, shape.input, shape.sizes);
  }
  if (found.empty()) return {};
  std::vector<Port> ports;
  for (const auto& [name, x] : found) ports.push_back({name, x});
  copy.graph.set_outputs(ports);
  importer_of(copy.origin).import_ops(copy, {});
  TypesByName types;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Type& type = copy.graph.outputs()[i].value.type();
    if (type.is_complete())
      types[ports[i].name] = format_of(copy.origin).quantizes_in_types ? type : type.with_dtype(type.dtype);
  }
  return types;
}

// Past an op that opfit does not know, the user must give the type.
std::optional<Type> look_up_type(const Model& model, const Edits& edits, const std::string& tensor) {
  if (const TypesByName types = imported_types(model, edits, {tensor}); !types.empty()) return types.begin()->second;
  DType dtype = DType::float32;
  for (const InputDType& given : edits.dtypes) dtype = given.input == tensor ? given.dtype : dtype;
  for (const FixedShape& shape : edits.shapes) {
    if (shape.input == tensor) return Type::unknown(dtype).with_shape(Shape(shape.sizes.size(), 1));
  }
  return std::nullopt;
}

// Returns whether the model changed.
bool choose_entry_point(Model& model, const std::string& name) {
  if (name.empty()) return false;
  const auto found = std::ranges::find(model.entry_points, name, &Body::name);
  const bool is_main = found == model.entry_points.end();
  if (is_main && name != model.graph.name) {
    Strings names{model.graph.name};
    for (const Body& entry : model.entry_points) names.push_back(entry.name);
    bad_input("the model has no signature \"{}\", only \"{}\"", name, join(names, "\", \""));
  }
  if (!is_main) model.graph = found->graph->clone();
  return !std::exchange(model.entry_points, {}).empty();
}

// Returns false if the cut is at the model's own ports.
bool cut_model(Model& model, const Edits& edits) {
  const Strings start_at = edits.start_at == names_of(model.graph.inputs()) ? Strings{} : edits.start_at;
  const Strings stop_at = edits.stop_at == names_of(model.graph.outputs()) ? Strings{} : edits.stop_at;
  // One import finds the fixed types of all new outputs. Any other type takes its own, and so gets its own symbols.
  std::optional<TypesByName> at_once;
  cut(model, start_at, stop_at, [&](const std::string& tensor) {
    if (!at_once) at_once = stop_at.size() > 1 ? imported_types(model, edits, stop_at) : TypesByName();
    const auto found = at_once->find(tensor);
    return found != at_once->end() && found->second.is_static() ? found->second : look_up_type(model, edits, tensor);
  });
  return !start_at.empty() || !stop_at.empty();
}

std::vector<FixedShape> batch_shapes(const Graph& graph, const Edits& edits) {
  if (edits.batch < 0) bad_input("the batch size cannot be {}", edits.batch);
  std::vector<FixedShape> shapes;
  for (const Port& port : graph.inputs()) {
    if (edits.batch == 0 || (port.value.type().ranked && port.value.rank() == 0)) continue;
    if (!port.value.type().ranked) bad_input("the input \"{}\" has no shape, so it needs --shape", port.name);
    const std::optional<int> axis = PortLookup(graph, edits).axis(port, 'n', 0);
    if (!axis) continue;
    FixedShape& shape = shapes.emplace_back(FixedShape{port.name});
    for (const Dim size : port.value.shape()) shape.sizes.push_back(size.is_known() ? size.value() : -1);
    shape.sizes[*axis] = edits.batch;
  }
  return shapes;
}

struct FixedSizes {
  std::vector<FixedShape> shapes;  // by the inputs' own names
  bool overrides_file = false;     // a size changed that the file had fixed, which its runtime would not accept
};

FixedSizes fix_sizes(Graph& graph, const Edits& edits) {
  if (!edits.shapes.empty() && edits.batch != 0) bad_input("give either shapes or a batch size, not both");
  FixedSizes fixed{edits.shapes.empty() ? batch_shapes(graph, edits) : with_labels_resolved(graph, edits.shapes)};
  for (FixedShape& shape : fixed.shapes) {
    const Port& port = graph.inputs()[PortLookup(graph, edits).input(shape.input)];
    const Type before = port.value.type();
    shape.input = port.name;
    set_input_shape(graph, shape.input, shape.sizes);
    for (int axis = 0; axis < before.rank(); ++axis) {
      if (before.shape[axis].is_known() && before.shape[axis] != port.value.dim(axis)) fixed.overrides_file = true;
    }
  }
  return fixed;
}

void check_dtypes(const Graph& graph, const Edits& edits) {
  for (const auto& [name, dtype] : edits.dtypes) {
    const Port& port = graph.inputs()[PortLookup(graph, edits).input(name)];
    if (dtype != port.value.dtype())
      bad_input("the input \"{}\" is {}, and cannot be made {}", port.name, port.value.dtype(), dtype);
  }
}

// Returns what a runtime must be fed instead, as in Reference::frozen.
std::vector<FrozenInput> freeze_inputs(Graph& graph, const Edits& edits) {
  std::vector<FrozenInput> inputs = edits.frozen;
  Types types;
  for (FrozenInput& frozen : inputs) {  // all are looked up first, because freezing renumbers the inputs
    const Port& port = graph.inputs()[PortLookup(graph, edits).input(frozen.input)];
    frozen.input = port.name;
    types.push_back(port.value.type());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    Tensor& value = inputs[i].value;
    freeze_input(graph, inputs[i].input, value);
    const Ints shape = types[i].ranked ? to_ints(types[i].shape) : value.shape();
    value = value.count() == 1 ? value.strided(shape, Ints(shape.size(), 0), 0) : value.reshaped(shape);
    value = value.cast(types[i].dtype);
  }
  return inputs;
}

}  // namespace

Reference cut_and_fix_sizes(Model& as_read, const Edits& edits) {
  const bool is_one_entry_point = choose_entry_point(as_read, edits.entry_point);
  const bool is_cut = cut_model(as_read, edits);
  FixedSizes fixed = fix_sizes(as_read.graph, edits);
  check_dtypes(as_read.graph, edits);
  std::vector<FrozenInput> frozen = freeze_inputs(as_read.graph, edits);
  std::erase_if(fixed.shapes, [&](const FixedShape& shape) {
    return std::ranges::count(frozen, shape.input, &FrozenInput::input) > 0;
  });
  complete_interface(as_read);

  Reference reference{.shapes = std::move(fixed.shapes), .frozen = std::move(frozen)};
  if (is_one_entry_point || is_cut || fixed.overrides_file || !reference.frozen.empty())
    reference.edited = as_read.clone();
  return reference;
}

bool can_stay_as_read(const Model& cut, const Reference& reference, const Profile& target,
                      const CompileOptions& options) {
  const Edits& edits = options.edits;
  const bool is_cut = !edits.start_at.empty() || !edits.stop_at.empty();
  if (!is_cut || options.must_fit() || options.asks_for_new_layers() || cut.origin != target.format) return false;
  if (!std::ranges::all_of(edits.head_outputs, &PortChange::is_plain)) return false;
  if (reference.shapes.empty() && edits.frozen.empty()) return true;
  // Fixed sizes and frozen inputs should be folded into the layers, unless some layer cannot be imported.
  Model copy = cut.clone();
  return !importer_of(cut.origin).import_ops(copy, {}).empty();
}

}  // namespace opfit

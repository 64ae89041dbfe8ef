#include <algorithm>
#include <set>

#include "formats/tflite/archive.h"
#include "formats/tflite/blockwise.h"
#include "formats/tflite/extras.h"
#include "formats/tflite/read_tensor.h"
#include "formats/tflite/schema.h"
#include "formats/tflite/tflite.h"
#include "support/limits.h"

namespace opfit::tflite {
namespace {

template <class T>
const T& item(const std::vector<T>& items, int64_t index, std::string_view what) {
  require(index >= 0 && index < std::ssize(items), "it names {} {}, but there are {}", what, index, items.size());
  return items[index];
}

bool uses_state(const Node& node) {
  static const std::set<std::string_view> stateful{"CALL_ONCE", "ASSIGN_VARIABLE", "READ_VARIABLE", "HASHTABLE_IMPORT"};
  return node.outputs.empty() || stateful.contains(node.type) ||
         std::any_of(node.inputs.begin(), node.inputs.end(), extra::is_variable);
}

Attribute scalar_option(const Field& field, int64_t value) {
  const bool is_named = value >= 0 && value < std::ssize(field.names);
  std::string name(field.name);
  return is_named ? Attribute(std::move(name), std::string(field.names[value])) : Attribute(std::move(name), value);
}

// One subgraph's tensors, made into values as they are first mentioned.
class Scope {
 public:
  Scope(const TensorReader& reader, const Table& subgraph)
      : reader_(reader), tensors_(subgraph.tables(field::subgraph::tensors)), values_(tensors_.size()) {
    graph.extras.set({extra::kTensorCount, tensors_.size()});
  }

  Graph graph;

  const Table& tensor(int64_t index) const { return item(tensors_, index, "tensor"); }

  Value use(int64_t index) { return item(values_, index, "tensor") ? values_[index] : define(index, Role::stored); }

  // If tensor `index` is blockwise weights, gives the layer their scales, and returns the codes. Otherwise null.
  Value use_blockwise(int64_t index, Node& layer) {
    const Tensor scales = read_block_scales(reader_, tensors_, tensor(index));
    if (!scales) return {};
    layer.attributes.set({kBlockScales, scales});
    const ValueData data = reader_.read(tensor(index), Role::stored);
    return graph.add_constant(data.constant.with_quantization({}), data.name);
  }

  Value define(int64_t index, Role role) {
    require(!item(values_, index, "tensor"), "tensor {} is given a value twice, or after it was read", index);
    ValueData data = reader_.read(tensors_[index], role);
    if (data.name.empty()) data.name = fmt::format("tensor_{}", index);
    if (role != Role::stored) data.extras.set({extra::kIndex, index});
    values_[index] = graph.add_value({});
    values_[index].data() = std::move(data);
    return values_[index];
  }

 private:
  const TensorReader& reader_;
  std::vector<Table> tensors_;
  Values values_;
};

class Reader {
 public:
  explicit Reader(const MappedFile& file)
      : file_(file),
        root_(Table::root(file.bytes())),
        tensors_(file, root_),
        codes_(root_.tables(field::operator_codes)),
        subgraphs_(root_.tables(field::subgraphs)),
        signatures_(root_.tables(field::signature_defs)),
        was_read_(subgraphs_.size()) {}

  Model read() {
    const auto version = root_.scalar<uint32_t>(field::version);
    require(version == kSchemaVersion, "its schema version is {}; only {} is supported", version, kSchemaVersion);
    require(!subgraphs_.empty(), "it holds no graph");
    Model model{.graph = entry_point(0), .origin = kDialect};

    std::set<int64_t> signed_graphs;
    for (const Table& signature : signatures_) {
      signed_graphs.insert(signature.scalar<uint32_t>(field::signature::subgraph_index));
    }
    signed_graphs.erase(0);
    for (const int64_t index : signed_graphs) add_entry_point(model, index);
    for (int64_t index = 1; index < std::ssize(subgraphs_); ++index) {
      if (!was_read_[index]) add_entry_point(model, index);
    }
    read_metadata(model.extras);
    return model;
  }

 private:
  void add_entry_point(Model& model, int64_t index) {
    auto graph = std::make_shared<Graph>(entry_point(index));
    const Strings keys = graph->extras.texts(extra::kSignatureKeys);
    model.entry_points.push_back({keys.empty() ? graph->name : keys[0], graph});
  }

  Graph entry_point(int64_t index) {
    Graph graph = subgraph(index, -1);
    std::vector<Port> inputs = graph.inputs();
    std::vector<Port> outputs = graph.outputs();
    Strings keys;
    root_.spend(std::ssize(signatures_));
    for (const Table& signature : signatures_) {
      if (signature.scalar<uint32_t>(field::signature::subgraph_index) != index) continue;
      keys.push_back(signature.text(field::signature::key));
      name_ports(inputs, subgraphs_[index].integers(field::subgraph::inputs),
                 signature.tables(field::signature::inputs));
      name_ports(outputs, subgraphs_[index].integers(field::subgraph::outputs),
                 signature.tables(field::signature::outputs));
      root_.spend(std::ssize(keys) * static_cast<int64_t>(inputs.size() + outputs.size()));
    }
    if (!keys.empty()) graph.extras.set({extra::kSignatureKeys, keys});
    graph.set_inputs(std::move(inputs));
    graph.set_outputs(std::move(outputs));
    return graph;
  }

  static void name_ports(std::vector<Port>& ports, const Ints& tensors, const std::vector<Table>& entries) {
    std::unordered_map<int64_t, Strings> unclaimed;  // two ports may be one tensor
    for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
      unclaimed[entry->scalar<uint32_t>(field::entry::index)].push_back(entry->text(field::entry::name));
    }
    for (size_t i = 0; i < ports.size(); ++i) {
      Strings& free = unclaimed[tensors[i]];
      Strings names = ports[i].extras.texts(extra::kSignatureNames);
      names.push_back(free.empty() ? std::string() : free.back());
      if (!free.empty()) free.pop_back();
      ports[i].extras.set({extra::kSignatureNames, names});
    }
  }

  // `layer` is the index of the enclosing node in the main graph, or -1.
  Graph subgraph(int64_t index, int layer) {
    const Table& table = item(subgraphs_, index, "subgraph");
    require(std::find(open_.begin(), open_.end(), index) == open_.end(), "subgraph {} calls itself", index);
    require(std::ssize(open_) < limits::kNesting, "subgraphs are nested more than {} deep", limits::kNesting);
    open_.push_back(index);
    was_read_[index] = true;

    Scope scope(tensors_, table);
    scope.graph.name = table.text(field::subgraph::name);
    std::vector<Port> inputs;
    for (const int64_t tensor : table.integers(field::subgraph::inputs)) {
      const Value value = scope.define(tensor, Role::input);
      inputs.push_back({value.name(), value});
    }
    scope.graph.set_inputs(std::move(inputs));
    const std::vector<Table> operators = table.tables(field::subgraph::operators);
    require(std::ssize(operators) <= limits::kNodes, "it has too many nodes; at most {} are allowed", limits::kNodes);
    for (const Table& op : operators) {
      scope.graph.append(node(op, scope, layer < 0 ? static_cast<int>(scope.graph.size()) : layer));
    }
    for (const int64_t tensor : table.integers(field::subgraph::outputs)) {
      const Value value = scope.use(tensor);
      scope.graph.add_output(value, value.name());
    }
    open_.pop_back();
    return std::move(scope.graph);
  }

  Node node(const Table& op, Scope& scope, int layer) {
    const Table& entry = item(codes_, op.scalar<uint32_t>(field::op::opcode_index), "operator code");
    const int code = std::max<int>(entry.scalar<int8_t>(field::code::deprecated_builtin_code),
                                   entry.scalar<int32_t>(field::code::builtin_code));
    const bool is_custom = code == kCustomCode;
    Node node;
    node.dialect = kDialect;
    node.type = is_custom ? entry.text(field::code::custom_code) : builtin_name(code);
    node.domain = is_custom ? kCustomDomain : "";
    node.version = entry.scalar<int32_t>(field::code::version, 1);
    for (const int64_t tensor : op.integers(field::op::inputs)) {
      const Value blockwise =
          tensor != -1 && may_be_blockwise(node, node.inputs.size()) ? scope.use_blockwise(tensor, node) : Value();
      node.inputs.push_back(blockwise || tensor == -1 ? blockwise : scope.use(tensor));
    }
    for (const int64_t tensor : op.integers(field::op::outputs)) {
      node.outputs.push_back(scope.define(tensor, is_custom ? Role::custom_result : Role::result));
    }
    node.name = node.outputs.empty() ? fmt::format("{}_{}", node.type, scope.graph.size()) : node.outputs[0].name();
    node.has_effects = uses_state(node);
    node.sources = {std::make_shared<Source>(Source{.index = layer, .op = node.type, .name = node.name})};
    read_options(op, options_of(code), node);
    read_attachments(op, scope, node);
    return node;
  }

  void read_options(const Table& op, const OptionTable& schema, Node& node) {
    const int first_id = op.scalar<uint8_t>(field::op::options_type);
    const int second_id = op.scalar<uint8_t>(field::op::options_2_type);
    const Table first = first_id == 0 ? Table() : op.table(field::op::options);
    const Table second = second_id == 0 ? Table() : op.table(field::op::options_2);
    // Like the runtime, ignore an options table that belongs to another op.
    const bool is_own = (schema.second ? second_id : first_id) == schema.id;
    const Table table = !is_own ? Table() : schema.second ? second : first;
    const bool is_new_op = node.domain.empty() && node.type.starts_with("BUILTIN_");
    if (table.has_fields_from(static_cast<int>(schema.fields.size())) ||
        (is_new_op && (first.has_fields_from(0) || second.has_fields_from(0)))) {
      node.attributes.set({extra::kUnknownOptions, 1});
    }
    for (int id = 0; id < std::ssize(schema.fields); ++id) {
      if (!schema.fields[id].name.empty()) read_option(table, id, schema.fields[id], node);
    }
  }

  void read_option(const Table& table, int id, const Field& field, Node& node) {
    const std::string name(field.name);
    Attributes& options = node.attributes;
    if (field.is_vector() && !table.has(id)) return;
    switch (field.type) {
      case FieldType::boolean:
      case FieldType::int8:
        return options.set(scalar_option(field, table.scalar(id, static_cast<int8_t>(field.fallback))));
      case FieldType::int32:
        return options.set(scalar_option(field, table.scalar(id, static_cast<int32_t>(field.fallback))));
      case FieldType::int64:
        return options.set({name, table.scalar(id, field.fallback)});
      case FieldType::float32:
        return options.set({name, double{table.scalar<float>(id)}});
      case FieldType::text:
        return options.set({name, table.text(id)});
      case FieldType::bytes:
        return options.set({name, tensors_.bytes(table.elements(id))});
      case FieldType::booleans:
        return options.set({name, table.integers(id, DType::uint8)});
      case FieldType::int32s:
        return options.set({name, table.integers(id)});
      case FieldType::int64s:
        return options.set({name, table.integers(id, DType::int64)});
      case FieldType::floats:
        return options.set({name, table.floats(id)});
      case FieldType::subgraph:
        return add_body(name, table.scalar<int32_t>(id), node);
      case FieldType::subgraphs:
        for (const int64_t index : table.integers(id)) add_body(name, index, node);
    }
  }

  void add_body(const std::string& role, int64_t index, Node& node) {
    node.bodies.push_back({role, std::make_shared<Graph>(subgraph(index, node.sources[0]->index))});
  }

  void read_attachments(const Table& op, const Scope& scope, Node& node) const {
    const auto offset = op.scalar<uint64_t>(field::op::large_custom_options_offset);
    const Bytes custom = offset > 1 ? file_.range(offset, op.scalar<uint64_t>(field::op::large_custom_options_size))
                                    : op.elements(field::op::custom_options);
    if (!custom.empty()) node.attributes.set({extra::kCustomOptions, tensors_.bytes(custom)});

    const Ints mutating = op.integers(field::op::mutating_variable_inputs, DType::uint8);
    if (!mutating.empty()) node.attributes.set({extra::kMutatingInputs, mutating});

    Ints types;
    Floats scales;
    Ints zero_points;
    for (const int64_t index : op.integers(field::op::intermediates)) {
      const Table& tensor = scope.tensor(index);
      const Quantization quantization = tensors_.read(tensor, Role::result).type.quantization;
      types.push_back(tensor.scalar<uint8_t>(field::tensor::type));
      scales.push_back(quantization.empty() ? 0 : quantization.scale());
      zero_points.push_back(quantization.empty() ? 0 : quantization.zero_point());
    }
    if (types.empty()) return;
    node.attributes.set({extra::kIntermediateTypes, types});
    node.attributes.set({extra::kIntermediateScales, scales});
    node.attributes.set({extra::kIntermediateZeroPoints, zero_points});
  }

  void read_metadata(Attributes& extras) const {
    if (root_.has(field::description)) extras.set({extra::kDescription, root_.text(field::description)});
    const std::vector<Table> entries = root_.tables(field::metadata);
    for (const Table& entry : entries) {
      root_.spend(std::ssize(entries));
      extras.set({std::string(extra::kMetadata) + entry.text(field::entry::name),
                  tensors_.buffer(entry.scalar<uint32_t>(field::entry::index))});
    }
    if (const Tensor archive = find_archive(file_.bytes())) extras.set({extra::kArchive, archive});
  }

  const MappedFile& file_;
  Table root_;
  TensorReader tensors_;
  std::vector<Table> codes_;
  std::vector<Table> subgraphs_;
  std::vector<Table> signatures_;
  std::vector<bool> was_read_;
  Ints open_;  // the subgraphs being read, outermost first
};

}  // namespace

Model read(const MappedFile& file) {
  try {
    require(file.text().size() >= 8 && file.text().substr(4, 4) == kFileIdentifier, "it lacks the mark {}",
            kFileIdentifier);
    return Reader(file).read();
  } catch (const Refusal& refusal) {
    bad_input("{} is not a sound TFLite model: {}", file.path().string(), refusal.what());
  }
}

}  // namespace opfit::tflite

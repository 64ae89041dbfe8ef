#include "formats/onnx/write.h"

#include <map>
#include <unordered_set>

#include "formats/common/entry_point_file.h"
#include "formats/common/unique_names.h"
#include "formats/common/weight_writer.h"
#include "formats/onnx/defaults.h"
#include "formats/onnx/elements.h"
#include "formats/onnx/external_data.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/messages.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/opset.h"
#include "formats/onnx/wire_writer.h"
#include "ops/shared_weights.h"

namespace opfit::onnx {
namespace {

// An attribute that a function took from its caller still has the caller's name. The right name is appended, since
// protobuf keeps the last value of a field.
WireWriter verbatim(const Attribute& attribute) {
  const auto& message = std::get<std::string>(attribute.value);
  const std::string name = attribute.name.substr(kVerbatim.size());
  WireWriter out;
  out.fields(message);
  if (AttributeMessage(message).name != name) out.bytes(AttributeField::name, name);
  return out;
}

constexpr uint64_t kProtobufLimit = (uint64_t{1} << 31) - (1U << 20);
constexpr int64_t kSmallestExternal = 1024;  // smaller tensors stay inline, where shape inference can read them
constexpr uint64_t kPage = 4096;             // so that a runtime can map external data

WireWriter entry(std::string_view key, std::string_view value) {
  WireWriter out;
  out.bytes(EntryField::key, key);
  out.bytes(EntryField::value, value);
  return out;
}

void write_text(WireWriter& out, uint32_t field, const Attributes& extras, std::string_view name) {
  if (extras.has(name)) out.bytes(field, extras.text(name));
}

// Only the model's ports get names for dynamic sizes: a runtime assumes that equal names mean equal sizes, and reuses
// buffers on that basis.
WireWriter value_info(const std::string& name, Value value, bool with_labels, const Attributes& port_extras = {}) {
  WireWriter out;
  out.bytes(ValueInfoField::name, name);
  const Attributes& extras = value.data().extras;
  const int64_t code = value.dtype() == DType::opaque ? extras.integer(kElementCode, 0) : element_code(value.dtype());
  if (code != 0) {
    WireWriter shape;
    for (const Dim size : value.shape()) {
      WireWriter dim;
      if (size.is_known()) dim.integer(DimField::value, size.value());
      if (with_labels && !size.label().empty()) dim.bytes(DimField::param, size.label());
      shape.message(ShapeField::dim, std::move(dim));
    }
    WireWriter tensor;
    tensor.integer(TensorTypeField::elem_type, code);
    if (value.type().ranked) tensor.message(TensorTypeField::shape, std::move(shape));
    WireWriter type;
    type.message(TypeField::tensor, std::move(tensor));
    out.message(ValueInfoField::type, std::move(type));
  }
  write_text(out, ValueInfoField::type, extras, kTypeMessage);
  write_text(out, ValueInfoField::doc_string, port_extras, kDoc);
  return out;
}

bool has_default(Value constant) { return constant.data().extras.has(kInputDeclaration); }

// Constants that share their elements, in any of the graphs. Each such group is one initializer of the main graph.
std::vector<Values> shared_constants(const Graph& main) {
  std::map<std::tuple<const void*, DType, Ints>, size_t> places;
  std::vector<Values> groups;
  ValueSet seen;
  for_each_node(main, [&](const Node& node) {
    for (const Value x : node.inputs) {
      if (!x || !x.is_constant() || x.is_output() || has_default(x)) continue;
      const Tensor& tensor = x.constant();
      if (tensor.is_pending() || tensor.count() < kFewestSharedWeights || !seen.insert(x).second) continue;
      const auto [place, is_new] =
          places.try_emplace({tensor.bytes().data(), x.dtype(), tensor.shape()}, groups.size());
      if (is_new) groups.emplace_back();
      groups[place->second].push_back(x);
    }
  });
  std::erase_if(groups, [](const Values& group) { return group.size() < 2; });
  return groups;
}

struct ExternalData {
  std::string file;
  WeightWriter weights;
};

class ModelWriter {
 public:
  // Writes the entry point `main`. With `data`, large tensors go there at once, as external data.
  ModelWriter(const Model& model, const Graph& main, ExternalData* data) : model_(model), main_(main), data_(data) {}

  WireWriter model();

 private:
  using Names = FlatMap<Value, std::string, ValueHash>;

  std::map<std::string, int> opsets() const;
  WireWriter main_graph();
  WireWriter body(const Body& body, const Strings& captured);
  WireWriter graph(const Graph& graph, const std::string& fallback_name, size_t input_count, Names names,
                   const Strings& output_names);
  WireWriter node(const Node& node, const Names& names);
  WireWriter attribute(const Attribute& attribute);
  WireWriter tensor(const Tensor& tensor, const std::string& name, const Attributes& extras = {});

  const Model& model_;
  const Graph& main_;
  ExternalData* data_;
  ValueMap<std::string> shared_names_;
  Values shared_initializers_;  // one of each group
  UniqueNames value_names_;
  UniqueNames node_names_;
};

std::map<std::string, int> ModelWriter::opsets() const {
  std::map<std::string, int> opsets;
  for_each_node(main_, [&](const Node& node) {
    require(node.dialect == kDialect, "{} \"{}\" is not an ONNX op", node.op_name(), node.name);
    opsets[node.domain] = std::max({opsets[node.domain], node.version, 1});
  });
  opsets.emplace("", model_.extras.integer(kOpset, kDefaultOpset));
  return opsets;
}

WireWriter ModelWriter::model() {
  const std::map<std::string, int> imports = opsets();
  const Attributes& extras = model_.extras;
  WireWriter out;
  out.integer(ModelField::ir_version, lowest_ir_version(imports.at("")));
  out.bytes(ModelField::producer_name, "opfit");
  write_text(out, ModelField::domain, extras, "domain");
  if (extras.has("model_version")) out.integer(ModelField::model_version, extras.integer("model_version"));
  write_text(out, ModelField::doc_string, extras, kDoc);
  out.message(ModelField::graph, main_graph());
  for (const auto& [domain, version] : imports) {
    WireWriter opset;
    opset.bytes(OpsetField::domain, domain);
    opset.integer(OpsetField::version, version);
    out.message(ModelField::opset_import, std::move(opset));
  }
  const Strings keys = extras.texts(kMetadataKeys);
  const Strings values = extras.texts(kMetadataValues);
  for (size_t i = 0; i < keys.size(); ++i) out.message(ModelField::metadata_props, entry(keys[i], values.at(i)));
  return out;
}

// Ports keep their names, unless two different values have the same one.
WireWriter ModelWriter::main_graph() {
  std::unordered_map<std::string, Value> owners;
  for (const std::vector<Port>* ports : {&main_.inputs(), &main_.outputs()}) {
    for (const Port& port : *ports) {
      if (!port.name.empty() && value_names_.claim(port.name)) owners[port.name] = port.value;
    }
  }
  const auto name_of = [&](const Port& port, const char* fallback) {
    return owners[port.name] == port.value ? port.name : value_names_.like(port.name.empty() ? fallback : port.name);
  };
  Names names;
  for (const Port& port : main_.inputs()) names[port.value] = name_of(port, "input");
  Strings output_names;
  for (const Port& port : main_.outputs()) {
    names.try_emplace(port.value, output_names.emplace_back(name_of(port, "output")));
  }
  for_each_node(main_, [&](const Node& node) {
    for (const Value x : node.inputs) {
      if (x && x.is_constant() && has_default(x) && !names.contains(x)) names[x] = value_names_.like(x.name());
    }
  });
  for (const Values& group : shared_constants(main_)) {
    const std::string name = value_names_.like(group[0].name().empty() ? "shared_weights" : group[0].name());
    for (const Value x : group) shared_names_[x] = name;
    shared_initializers_.push_back(group[0]);
  }
  return graph(main_, "main", main_.inputs().size(), std::move(names), output_names);
}

// Each output of a subgraph must be produced by a node inside it.
WireWriter ModelWriter::body(const Body& body, const Strings& captured) {
  const std::vector<Port>& inputs = body.graph->inputs();
  require(captured.size() <= inputs.size(), "the subgraph {} has too few inputs", body.name);
  const size_t input_count = inputs.size() - captured.size();
  const auto name_of = [&](const Port& port) { return value_names_.like(port.name.empty() ? body.name : port.name); };
  Names names;
  for (size_t i = 0; i < inputs.size(); ++i) {
    names[inputs[i].value] = i < input_count ? name_of(inputs[i]) : captured[i - input_count];
  }
  Strings output_names;
  for (const Port& port : body.graph->outputs()) {
    output_names.push_back(name_of(port));
    if (port.value.producer()) names.try_emplace(port.value, output_names.back());
  }
  return graph(*body.graph, body.name, input_count, std::move(names), output_names);
}

WireWriter ModelWriter::graph(const Graph& graph, const std::string& fallback_name, size_t input_count, Names names,
                              const Strings& output_names) {
  const bool is_main = &graph == &main_;
  const bool keeps_extras = model_.origin == kDialect;
  const std::vector<Node*> nodes = graph.nodes();

  // Values that have names are named first, so that a generated name never displaces an original one.
  Values constants = is_main ? shared_initializers_ : Values();
  for (const auto& [value, shared] : shared_names_) names.try_emplace(value, shared);
  FlatSet<Value, ValueHash> listed;
  std::vector<std::pair<Value, std::string>> unnamed;
  const auto name = [&](Value value, const auto& fallback) {
    if (!value || !listed.insert(value)) return;
    if (value.is_constant() && !shared_names_.contains(value)) constants.push_back(value);
    if (names.contains(value)) return;
    if (!value.name().empty()) {
      names[value] = value_names_.like(value.name());
    } else if (value.is_used() || value == value.producer()->outputs[0] || value.type().is_complete()) {
      unnamed.emplace_back(value, fallback());
    }
  };
  for (const Node* each : nodes) {
    // A tensor's name is written several times, so those of the layers that a conversion adds are kept short.
    const auto stem = [&] {
      const bool is_added = each->name.empty() || each->name.ends_with("/" + each->type);
      return is_added ? each->type : each->name.substr(0, each->name.find(';', 1));
    };
    for (size_t i = 0; i < each->inputs.size(); ++i)
      name(each->inputs[i], [&] { return stem() + "_input" + std::to_string(i); });
    for (const Value output : each->outputs) name(output, [&] { return stem() + "_output"; });
  }
  for (const Value output : graph.output_values()) name(output, [] { return "constant"; });
  for (const auto& [value, fallback] : unnamed) names[value] = value_names_.like(fallback);

  WireWriter out;
  for (const Node* each : nodes) out.message(GraphField::node, node(*each, names));
  std::unordered_set<std::string> copied;
  for (size_t i = 0; i < output_names.size(); ++i) {
    const std::string& source = names.at(graph.outputs()[i].value);
    if (source == output_names[i] || !copied.insert(output_names[i]).second) continue;
    WireWriter identity;
    identity.bytes(NodeField::input, source);
    identity.bytes(NodeField::output, output_names[i]);
    identity.bytes(NodeField::name, node_names_.like(output_names[i] + "/Identity"));
    identity.bytes(NodeField::op_type, "Identity");
    out.message(GraphField::node, std::move(identity));
  }
  out.bytes(GraphField::name, graph.name.empty() ? fallback_name : graph.name);
  for (const Value value : constants) {
    out.message(GraphField::initializer, tensor(value.constant(), names.at(value), value.data().extras));
  }
  if (keeps_extras) write_text(out, GraphField::doc_string, graph.extras, kDoc);

  const auto write_port = [&](uint32_t field, const std::string& port_name, const Port& port) {
    out.message(field, value_info(port_name, port.value, is_main, keeps_extras ? port.extras : Attributes{}));
  };
  for (const Port& port : std::span(graph.inputs()).first(input_count)) {
    write_port(GraphField::input, names.at(port.value), port);
  }
  for (const Value value : constants) {
    if (!is_main || !has_default(value)) continue;
    WireWriter input;
    input.fields(value.data().extras.text(kInputDeclaration));
    // Overrides the declared name.
    if (names.at(value) != value.name()) input.bytes(ValueInfoField::name, names.at(value));
    out.message(GraphField::input, std::move(input));
  }
  for (size_t i = 0; i < output_names.size(); ++i) write_port(GraphField::output, output_names[i], graph.outputs()[i]);
  for (const Node* each : nodes) {
    for (const Value value : each->outputs) {
      if (value.is_output() || value.dtype() == DType::unknown || !names.contains(value)) continue;
      out.message(GraphField::value_info, value_info(names.at(value), value, false));
    }
  }
  return out;
}

WireWriter ModelWriter::node(const Node& node, const Names& names) {
  const auto name_of = [&](Value value) {
    const std::string* name = names.find(value);
    return name ? std::string_view(*name) : std::string_view();
  };
  const size_t own_inputs = node.inputs.size() - node.attributes.integer(kCaptures, 0);
  Strings captured;
  for (const Value input : std::span(node.inputs).subspan(own_inputs)) captured.emplace_back(name_of(input));

  WireWriter out;
  for (const Value input : std::span(node.inputs).first(own_inputs)) out.bytes(NodeField::input, name_of(input));
  for (const Value output : node.outputs) out.bytes(NodeField::output, name_of(output));
  if (!node.name.empty()) out.bytes(NodeField::name, node_names_.like(node.name));
  out.bytes(NodeField::op_type, node.type);
  for (const Attribute& each : node.attributes) {
    if (each.name.starts_with(kVerbatim)) out.message(NodeField::attribute, verbatim(each));
    if (!each.name.starts_with('#')) out.message(NodeField::attribute, attribute(each));
  }
  for (const Body& each : node.bodies) {
    WireWriter holder;
    holder.bytes(AttributeField::name, each.name);
    holder.message(AttributeField::g, body(each, captured));
    holder.integer(AttributeField::type, AttributeType::graph);
    out.message(NodeField::attribute, std::move(holder));
  }
  write_text(out, NodeField::doc_string, node.attributes, kNodeDoc);
  if (!node.domain.empty()) out.bytes(NodeField::domain, node.domain);
  return out;
}

WireWriter ModelWriter::attribute(const Attribute& attribute) {
  WireWriter out;
  out.bytes(AttributeField::name, attribute.name);
  int64_t type = AttributeType::tensor;
  if (const auto* integer = std::get_if<int64_t>(&attribute.value)) {
    type = AttributeType::integer;
    out.integer(AttributeField::i, *integer);
  } else if (const auto* number = std::get_if<double>(&attribute.value)) {
    type = AttributeType::number;
    out.number(AttributeField::f, static_cast<float>(*number));
  } else if (const auto* text = std::get_if<std::string>(&attribute.value)) {
    type = AttributeType::text;
    out.bytes(AttributeField::s, *text);
  } else if (const auto* integers = std::get_if<Ints>(&attribute.value)) {
    type = AttributeType::integers;
    for (const int64_t each : *integers) out.integer(AttributeField::ints, each);
  } else if (const auto* numbers = std::get_if<Floats>(&attribute.value)) {
    type = AttributeType::numbers;
    for (const float each : *numbers) out.number(AttributeField::floats, each);
  } else if (const auto* texts = std::get_if<Strings>(&attribute.value)) {
    type = AttributeType::texts;
    for (const std::string& each : *texts) out.bytes(AttributeField::strings, each);
  } else {
    out.message(AttributeField::t, tensor(std::get<Tensor>(attribute.value), {}));
  }
  out.integer(AttributeField::type, type);
  return out;
}

WireWriter ModelWriter::tensor(const Tensor& tensor, const std::string& name, const Attributes& extras) {
  WireWriter out;
  if (!name.empty()) out.bytes(TensorField::name, name);
  if (tensor.dtype() == DType::opaque) {
    require(extras.has(kTensorMessage), "the constant \"{}\" has elements that ONNX cannot hold", name);
    out.fields(extras.text(kTensorMessage));
    return out;
  }
  for (const int64_t size : tensor.shape()) out.integer(TensorField::dims, size);
  out.integer(TensorField::data_type, element_code(tensor.dtype()));
  if (data_ == nullptr || tensor.byte_count() < kSmallestExternal) {
    out.elements(TensorField::raw_data, tensor);
    return out;
  }
  const uint64_t offset = data_->weights.write(tensor, kPage).offset;
  out.message(TensorField::external_data, entry("location", data_->file));
  out.message(TensorField::external_data, entry("offset", std::to_string(offset)));
  out.message(TensorField::external_data, entry("length", std::to_string(tensor.byte_count())));
  out.integer(TensorField::data_location, 1);
  return out;
}

}  // namespace

void write_within(const Model& model, StagedFiles& files, uint64_t most_bytes) {
  if (model.entry_points.empty()) {
    const WireWriter whole = ModelWriter(model, model.graph, nullptr).model();
    if (whole.size() <= most_bytes) return whole.write_to(files.create());
  }
  const Path name = files.destination().filename();
  Sink& main_file = files.create();
  ExternalData data{data_path(name).string(), WeightWriter(files.create(data_path(name)))};
  const auto write_entry_point = [&](const Graph& graph, Sink& file) {
    const WireWriter structure = ModelWriter(model, graph, &data).model();
    require(structure.size() <= kProtobufLimit, "the model is above 2 GB even without its weights");
    structure.write_to(file);
  };
  write_entry_point(model.graph, main_file);
  for (const Body& entry : model.entry_points)
    write_entry_point(*entry.graph, files.create(entry_point_file(name, entry.name)));
}

void write(const Model& model, StagedFiles& files) { write_within(model, files, kProtobufLimit); }

}  // namespace opfit::onnx

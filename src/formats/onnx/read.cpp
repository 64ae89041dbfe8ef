#include <protozero/exception.hpp>
#include <tuple>

#include "formats/onnx/defaults.h"
#include "formats/onnx/external_data.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/messages.h"
#include "formats/onnx/modules.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/read_tensor.h"
#include "support/flat_map.h"
#include "support/limits.h"

namespace opfit::onnx {
namespace {

// The limit on how much inlining functions may add to a model, in bytes of serialized nodes.
constexpr int64_t kInlinedBytes = int64_t{1} << 30;

// The call of a local function whose nodes are being read.
struct Call {
  std::string prefix;
  const OpsetsByDomain* opsets = nullptr;
  std::map<std::string, AttributeMessage> attributes;
};

// The names that the nodes of one graph, or of one call of a function, can see.
struct Scope {
  Graph& graph;
  const Call& call;
  Scope* outer = nullptr;
  int depth = 0;
  int index = -1;  // the index of the enclosing node in the main graph
  FlatMap<std::string_view, Value> values;
  std::vector<std::pair<Value, Value>> captures;  // (outer value, the input that stands for it here)

  Value capture(Value outside) {
    Type type = outside.type();
    for (Dim& size : type.shape) {
      if (!size.is_known()) size = Dim::symbol(size.label());
    }
    const Value inside = graph.add_value(type, outside.name());
    inside.data().extras = outside.data().extras;
    captures.emplace_back(outside, inside);
    return inside;
  }

  Value find(std::string_view name) {
    if (name.empty()) return {};
    if (const Value* found = values.find(name)) return *found;
    require(outer != nullptr, "\"{}\" is read, but no node, input or initializer has that name", name);
    const Value outside = outer->find(name);
    return values[name] = outside ? capture(outside) : outside;
  }

  Value declare(std::string_view name) {
    const Value value = graph.add_value(Type::unknown(), name.empty() ? "" : call.prefix + std::string(name));
    require(name.empty() || values.try_emplace(name, value).second, "\"{}\" is defined twice", name);
    return value;
  }
};

Attributes doc_extras(const std::string& doc) { return doc.empty() ? Attributes{} : Attributes{{kDoc, doc}}; }

void describe(Value value, const ValueInfoMessage& info) {
  if (value.is_constant()) return;
  ValueData& data = value.data();
  if (info.type.dtype != DType::unknown) {
    data.type.dtype = info.type.dtype;
    data.extras = info.extras;
  }
  if (info.type.ranked) {
    data.type.shape = info.type.shape;
    data.type.ranked = true;
  }
}

// Turns implicit captures into explicit inputs: each outer-scope value that any of the node's subgraphs reads becomes
// an input of the node and of all its subgraphs.
void close_bodies(Node& node, std::list<Scope>& scopes) {
  Values captured;
  ValueMap<bool> seen;
  for (const Scope& scope : scopes) {
    for (const auto& [outside, inside] : scope.captures) {
      if (seen.emplace(outside, true).second) captured.push_back(outside);
    }
  }
  for (Scope& scope : scopes) {
    const ValueMap<Value> own(scope.captures.begin(), scope.captures.end());
    std::vector<Port> ports = scope.graph.inputs();
    for (const Value outside : captured) {
      ports.push_back({outside.name(), own.contains(outside) ? own.at(outside) : scope.capture(outside)});
    }
    scope.graph.set_inputs(std::move(ports));
  }
  node.inputs.insert(node.inputs.end(), captured.begin(), captured.end());
  node.attributes.set({kCaptures, captured.size()});
}

// Marks the nodes that come before one that feeds them, and then sorts the graph.
void put_in_order(Graph& graph) {
  FlatSet<const Node*> earlier;
  bool is_sorted = true;
  for (Node* node : graph.nodes()) {
    for (const Value input : node->inputs) {
      if (!input || !input.producer() || earlier.contains(input.producer())) continue;
      node->attributes.set({kOutOfOrder, 1});
      is_sorted = false;
    }
    earlier.insert(node);
  }
  if (!is_sorted) graph.sort();
}

void check_node_count(bool is_within) {
  require(is_within, "it has too many nodes; at most {} are allowed", limits::kNodes);
}

void check_nesting(int depth) {
  require(depth <= limits::kNesting, "subgraphs and functions are nested more than {} deep", limits::kNesting);
}

class ModelReader {
 public:
  explicit ModelReader(const MappedFile& file) : message_(file.text()), tensors_(file) {
    bytes_left_ = kInlinedBytes + std::ssize(file.bytes()) * limits::kNesting;
  }

  Model read();

 private:
  int64_t count_inlined(const Views& nodes, int depth);
  void read_graph(std::string_view bytes, Scope& scope);
  void read_nodes(const Views& nodes, Scope& scope, std::unordered_map<std::string_view, Value> promised = {});
  void read_node(const NodeMessage& message, Values outputs, Scope& scope, int index);
  void read_attribute(const AttributeMessage& message, Attributes& attributes);
  void inline_call(const FunctionMessage& function, const Node& node, Call call, Scope& scope);
  int opset_of(const std::string& domain, const Call& call);

  ModelMessage message_;
  TensorReader tensors_;
  std::map<std::tuple<std::string, std::string, std::string>, FunctionMessage> functions_;
  std::map<const FunctionMessage*, int64_t> inlined_counts_;
  Strings module_layers_;
  Strings module_paths_;
  int64_t nodes_left_ = limits::kNodes;
  int64_t bytes_left_ = 0;
};

Model ModelReader::read() {
  require(message_.graph.has_value(), "it holds no graph");
  if (message_.opsets.empty()) {
    require(message_.extras.integer("ir_version", 0) < 3, "it names no opset, so it may be cut short");
    message_.opsets[""] = 1;
  }
  for (const std::string_view bytes : message_.functions) {
    const FunctionMessage function(bytes);
    functions_.emplace(std::tuple(function.domain, function.name, function.overload), function);
  }
  if (!functions_.empty()) count_inlined(GraphMessage(*message_.graph).nodes, 0);

  Model model;
  model.origin = kDialect;
  const Call top{.opsets = &message_.opsets};
  Scope scope{model.graph, top};
  read_graph(*message_.graph, scope);

  model.graph.extras.set({kModuleLayers, module_layers_});
  model.graph.extras.set({kModulePaths, module_paths_});
  model.extras = message_.extras;
  if (const Strings files = tensors_.data_files(); !files.empty()) model.extras.set({kDataFiles, files});
  Strings domains;
  Ints versions;
  for (const auto& [domain, version] : message_.opsets) {
    if (domain.empty()) {
      model.extras.set({kOpset, version});
    } else {
      domains.push_back(domain);
      versions.push_back(version);
    }
  }
  if (!domains.empty()) {
    model.extras.set({kOpsetDomains, domains});
    model.extras.set({kOpsetVersions, versions});
  }
  return model;
}

// Counts the nodes that inlining would create. Nested calls can make a small file huge, so too many are refused before
// any is made.
int64_t ModelReader::count_inlined(const Views& nodes, int depth) {
  check_nesting(depth);
  int64_t count = 0;
  for (const std::string_view bytes : nodes) {
    const NodeMessage node(bytes);
    if (const auto called = functions_.find({node.domain, node.type, node.overload}); called != functions_.end()) {
      const FunctionMessage* function = &called->second;
      if (!inlined_counts_.contains(function)) inlined_counts_[function] = count_inlined(function->nodes, depth + 1);
      count += inlined_counts_[function];
    }
    for (const std::string_view each : node.attributes) {
      const AttributeMessage attribute(each);
      if (attribute.type == AttributeType::graph)
        count += count_inlined(GraphMessage(attribute.payload).nodes, depth + 1);
    }
    check_node_count(++count <= limits::kNodes);
  }
  return count;
}

void ModelReader::read_graph(std::string_view bytes, Scope& scope) {
  const GraphMessage message(bytes);
  Graph& graph = scope.graph;
  graph.name = message.name;
  graph.extras = doc_extras(message.doc);

  std::list<std::string> constant_names;  // the scope's keys are views
  const auto add_constant = [&](StoredTensor stored) {
    const Value value = graph.add_constant(std::move(stored.tensor), scope.call.prefix + stored.name);
    value.data().extras = std::move(stored.extras);
    scope.values[constant_names.emplace_back(stored.name)] = value;
  };
  for (const std::string_view tensor : message.initializers) add_constant(tensors_.dense(tensor));
  for (const std::string_view tensor : message.sparse_initializers) add_constant(tensors_.sparse(tensor));

  std::vector<Port> inputs;
  for (const std::string_view input : message.inputs) {
    const ValueInfoMessage info(input, scope.outer ? Dim::symbol : Dim::input_symbol);
    if (const Value* found = scope.values.find(info.name); found && found->is_constant()) {
      // Up to IR version 3, every initializer had to be listed as an input.
      if (!scope.outer && message_.extras.integer("ir_version", 0) > 3) {
        found->data().extras.set({kInputDeclaration, std::string(input)});
      }
      continue;
    }
    require(!info.name.empty(), "an input has no name");
    const Value value = scope.declare(info.name);
    describe(value, info);
    inputs.push_back({value.name(), value, doc_extras(info.doc)});
  }
  graph.set_inputs(std::move(inputs));

  read_nodes(message.nodes, scope);

  for (const std::string_view value_info : message.value_infos) {
    const ValueInfoMessage info(value_info, Dim::symbol);
    const Value* found = scope.values.find(info.name);
    if (found && *found && found->producer()) describe(*found, info);
  }
  std::vector<Port> outputs;
  for (const std::string_view output : message.outputs) {
    const ValueInfoMessage info(output, Dim::symbol);
    const Value value = scope.find(info.name);
    require(static_cast<bool>(value), "an output has no name");
    if (value.producer() || !value.type().is_complete()) describe(value, info);
    outputs.push_back({value.name(), value, doc_extras(info.doc)});
  }
  graph.set_outputs(std::move(outputs));
  scope.values = {};
  put_in_order(graph);
}

// `promised` are the values that a function's caller has made for its outputs.
void ModelReader::read_nodes(const Views& nodes, Scope& scope, std::unordered_map<std::string_view, Value> promised) {
  nodes_left_ -= std::ssize(nodes);
  for (const std::string_view node : nodes) bytes_left_ -= std::ssize(node);
  check_node_count(nodes_left_ >= 0 && bytes_left_ >= 0);
  check_nesting(scope.depth);

  // Every output is named first, because a file's nodes may be in any order.
  const std::vector<NodeMessage> messages(nodes.begin(), nodes.end());
  std::vector<Values> outputs(messages.size());
  for (size_t i = 0; i < messages.size(); ++i) {
    for (const std::string_view name : messages[i].outputs) {
      if (const auto found = promised.find(name); found != promised.end()) {
        outputs[i].push_back(scope.values[name] = found->second);
        promised.erase(found);
      } else {
        outputs[i].push_back(scope.declare(name));
      }
    }
  }
  require(promised.empty(), "a function does not compute all its outputs");
  for (size_t i = 0; i < messages.size(); ++i) {
    read_node(messages[i], std::move(outputs[i]), scope, scope.index < 0 ? static_cast<int>(i) : scope.index);
  }
}

void ModelReader::read_node(const NodeMessage& message, Values outputs, Scope& scope, int index) {
  Node node;
  node.dialect = kDialect;
  node.type = message.type;
  node.domain = message.domain;
  node.name = message.name.empty() ? "" : scope.call.prefix + message.name;
  node.outputs = std::move(outputs);
  node.inputs.reserve(message.inputs.size());
  for (const std::string_view name : message.inputs) node.inputs.push_back(scope.find(name));
  const std::string shown = node.name.empty() && !node.outputs.empty() ? node.outputs[0].name() : node.name;
  node.sources = {std::make_shared<Source>(Source{index, node.type, shown})};
  for (std::string& path : module_paths(message)) {
    module_layers_.push_back(shown);
    module_paths_.push_back(std::move(path));
  }

  const auto function = functions_.find({message.domain, message.type, message.overload});
  Call call;
  std::list<Scope> body_scopes;
  for (const std::string_view bytes : message.attributes) {
    AttributeMessage attribute(bytes);
    if (!attribute.reference.empty()) {
      const auto given = scope.call.attributes.find(attribute.reference);
      if (given == scope.call.attributes.end()) continue;
      require(given->second.type != AttributeType::graph, "\"{}\" takes a graph from its function's caller", shown);
      bytes_left_ -= std::ssize(given->second.whole);
      check_node_count(bytes_left_ >= 0);
      const std::string name = attribute.name;
      attribute = given->second;
      attribute.name = name;
    }
    if (function != functions_.end()) {
      call.attributes.emplace(attribute.name, attribute);
    } else if (attribute.type == AttributeType::graph) {
      Graph& body = *node.bodies.emplace_back(Body{attribute.name, std::make_shared<Graph>()}).graph;
      read_graph(attribute.payload, body_scopes.emplace_back(Scope{body, scope.call, &scope, scope.depth + 1, index}));
    } else {
      read_attribute(attribute, node.attributes);
    }
  }
  if (function != functions_.end()) return inline_call(function->second, node, std::move(call), scope);

  node.version = opset_of(node.domain, scope.call);
  if (!node.bodies.empty()) close_bodies(node, body_scopes);
  if (!message.doc.empty()) node.attributes.set({kNodeDoc, message.doc});
  scope.graph.append(std::move(node));
}

void ModelReader::read_attribute(const AttributeMessage& message, Attributes& attributes) {
  const std::string& name = message.name;
  switch (message.type) {
    case AttributeType::number:
      return attributes.set({name, static_cast<double>(message.number)});
    case AttributeType::integer:
      return attributes.set({name, message.integer});
    case AttributeType::text:
      return attributes.set({name, std::string(message.payload)});
    case AttributeType::numbers:
      return attributes.set({name, message.numbers});
    case AttributeType::integers:
      return attributes.set({name, message.integers});
    case AttributeType::texts:
      return attributes.set({name, message.texts});
    case AttributeType::sparse_tensor:
      return attributes.set({name == "sparse_value" ? "value" : name, tensors_.sparse(message.payload).tensor});
    case AttributeType::tensor:
      if (const Tensor tensor = tensors_.dense(message.payload).tensor; tensor.dtype() != DType::opaque) {
        return attributes.set({name, tensor});
      }
      break;
    default:
      break;
  }
  attributes.set({std::string(kVerbatim) + name, std::string(message.whole)});
}

void ModelReader::inline_call(const FunctionMessage& function, const Node& node, Call call, Scope& scope) {
  const Source& source = *node.sources[0];
  require(node.inputs.size() <= function.inputs.size() && node.outputs.size() <= function.outputs.size(),
          "\"{}\" has more inputs or outputs than its function {}", source.name, function.name);
  call.prefix = source.name + "/";
  call.opsets = &function.opsets;
  for (const std::string_view bytes : function.defaults) {
    bytes_left_ -= std::ssize(bytes);
    const AttributeMessage fallback(bytes);
    call.attributes.emplace(fallback.name, fallback);
  }
  // Charge for the call itself too, or calls that make no nodes would be free.
  bytes_left_ -= std::ssize(call.prefix) * (std::ssize(function.nodes) + 1);

  Scope inner{scope.graph, call, nullptr, scope.depth + 1, source.index};
  for (size_t i = 0; i < function.inputs.size(); ++i) inner.values[function.inputs[i]] = node.optional_input(i);
  std::unordered_map<std::string_view, Value> promised;
  std::vector<size_t> passed_on;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].name().empty()) continue;
    const std::string_view name = function.outputs[i];
    if (inner.values.contains(name) || !promised.emplace(name, node.outputs[i]).second) passed_on.push_back(i);
  }
  read_nodes(function.nodes, inner, std::move(promised));

  for (const size_t i : passed_on) {
    Node identity;
    identity.dialect = kDialect;
    identity.type = "Identity";
    identity.version = opset_of("", call);
    identity.inputs = {inner.find(function.outputs[i])};
    identity.outputs = {node.outputs[i]};
    identity.sources = node.sources;
    scope.graph.append(std::move(identity));
  }
}

int ModelReader::opset_of(const std::string& domain, const Call& call) {
  if (const auto own = call.opsets->find(domain); own != call.opsets->end()) {
    message_.opsets.insert(*own);
    return own->second;
  }
  require(!domain.empty() || message_.opsets.contains(domain), "it names no opset for ONNX's own ops");
  return message_.opsets.emplace(domain, 1).first->second;
}

}  // namespace

Model read(const MappedFile& file) {
  const std::string name = file.path().string();
  try {
    return ModelReader(file).read();
  } catch (const protozero::end_of_buffer_exception&) {
    bad_input("{} is cut short or damaged: it ends in the middle of an ONNX message", name);
  } catch (const protozero::exception& error) {
    bad_input("{} is a damaged ONNX file: {}", name, error.what());
  } catch (const std::runtime_error& error) {
    bad_input("{} is not a valid ONNX model: {}", name, error.what());
  }
}

}  // namespace opfit::onnx

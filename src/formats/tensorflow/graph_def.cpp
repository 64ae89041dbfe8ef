#include "formats/tensorflow/graph_def.h"

#include <algorithm>
#include <cstring>

#include "formats/common/wire_reader.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/output_names.h"
#include "formats/tensorflow/read_tensor.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/words.h"

namespace opfit::tensorflow {
namespace {

std::string function_name(std::string_view message) { return std::string(field_of(message, FunctionNameField::name)); }

void read_list(const std::string& name, std::string_view message, Attributes& attributes) {
  Ints integers;
  Ints types;
  Strings texts;
  std::string floats;
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case ListField::s:
        texts.push_back(in.text());
        break;
      case ListField::i:
      case ListField::b:
        in.append_integers(integers);
        break;
      case ListField::f:
        in.append_fixed(floats);
        break;
      case ListField::type:
        in.append_integers(types);
        break;
      case ListField::shape:
        texts.push_back(to_string(read_shape(in.bytes()).value_or(Ints{-1})));
        break;
      case ListField::func:
        texts.push_back(function_name(in.bytes()));
        break;
      default:
        texts.emplace_back("opaque");
        break;
    }
  }
  for (const int64_t code : types) texts.push_back(to_string(dtype_with_code(code)));
  if (!integers.empty()) attributes.set({name, std::move(integers)});
  if (!texts.empty()) attributes.set({name, std::move(texts)});
  if (Floats numbers(floats.size() / sizeof(float)); !numbers.empty()) {
    std::memcpy(numbers.data(), floats.data(), numbers.size() * sizeof(float));
    attributes.set({name, std::move(numbers)});
  }
}

void read_attribute(std::string_view entry, NodeDef& node) {
  const std::string name(field_of(entry, EntryField::key));
  if (name.starts_with('_')) return;
  require(!name.starts_with('#'), "an attribute is called \"{}\"", name);
  Attributes& attributes = node.attributes;
  for (WireReader in(field_of(entry, EntryField::value)); in.next();) {
    switch (in.field()) {
      case AttributeField::list:
        read_list(name, in.bytes(), attributes);
        break;
      case AttributeField::s:
        attributes.set({name, in.text()});
        break;
      case AttributeField::i:
      case AttributeField::b:
        attributes.set({name, in.integer()});
        break;
      case AttributeField::f:
        attributes.set({name, double{in.number()}});
        break;
      case AttributeField::type:
        attributes.set({name, to_string(dtype_with_code(in.integer()))});
        break;
      case AttributeField::shape:
        if (const std::optional<Ints> sizes = read_shape(in.bytes())) attributes.set({name, *sizes});
        break;
      case AttributeField::tensor:
        node.tensor = in.bytes();
        attributes.set({name, "tensor"});
        break;
      case AttributeField::placeholder:
        attributes.set({name, "$" + in.text()});
        break;
      case AttributeField::func:
        attributes.set({name, function_name(in.bytes())});
        break;
      default:
        break;
    }
  }
}

// Leaves each input's whole text in Endpoint::node, since graphs and functions spell them differently.
void read_node(std::string_view message, Function& function) {
  constexpr int kMostAttributes = 256;
  require(std::ssize(function.nodes) < limits::kNodes, "it has more than {} nodes", limits::kNodes);
  NodeDef& node = function.nodes.emplace_back();
  int attributes = 0;
  for (WireReader in(message); in.next();) {
    if (in.field() == NodeField::name) node.name = in.text();
    if (in.field() == NodeField::op) node.op = in.text();
    if (in.field() == NodeField::attr) {
      require(++attributes <= kMostAttributes, "a node has more than {} attributes", kMostAttributes);
      read_attribute(in.bytes(), node);
    }
    if (in.field() != NodeField::input) continue;
    const std::string input = in.text();
    if (input.starts_with('^')) {
      node.after.push_back(input.substr(1));
    } else {
      node.inputs.push_back({input});
    }
  }
  require(!node.name.empty() && !node.op.empty(), "a node has no name or no op");
}

Strings argument_names(std::string_view function, uint32_t field) {
  Strings names;
  for (WireReader in(field_of(function, FunctionField::signature)); in.next();) {
    if (in.field() == field) names.emplace_back(field_of(in.bytes(), ArgumentField::name));
  }
  return names;
}

// In a function, a tensor is "argument" or "node:output_name:index".
Endpoint inner_endpoint(const std::string& text, const NodeIndex& nodes,
                        const std::map<std::string, std::string_view>& functions) {
  const size_t colon = text.find(':');
  if (colon == std::string::npos) return {":" + text};  // the colon keeps arguments apart from nodes
  const NodeDef& node = nodes.at(text.substr(0, colon));
  const Endpoint output = Endpoint::parse(std::string_view(text).substr(colon + 1));
  const auto called = functions.find(node.op);
  const Strings names =
      called == functions.end() ? output_names(node.op) : argument_names(called->second, OpField::output_arg);
  const auto found = std::ranges::find(names, output.node);
  require(names.empty() || found != names.end(), "{} has no output \"{}\"", node.op, output.node);
  return {node.name, (found - names.begin()) + output.index};
}

Function parse_function(std::string_view message, const std::map<std::string, std::string_view>& functions) {
  Function function;
  std::map<std::string, std::string> returned;
  for (WireReader in(message); in.next();) {
    if (in.field() == FunctionField::node) read_node(in.bytes(), function);
    if (in.field() == FunctionField::ret) returned.insert(read_entry(in.bytes()));
    if (in.field() == FunctionField::control_ret) function.effects.push_back(read_entry(in.bytes()).second);
  }
  std::ranges::sort(function.effects);
  const NodeIndex nodes(function);
  for (NodeDef& node : function.nodes) {
    for (Endpoint& input : node.inputs) input = inner_endpoint(input.node, nodes, functions);
    std::erase_if(node.after, [&](const std::string& name) { return !nodes.has(name); });  // an argument
  }
  for (const std::string& name : argument_names(message, OpField::input_arg))
    function.arguments.push_back({":" + name});
  for (const std::string& name : argument_names(message, OpField::output_arg)) {
    require(returned.contains(name), "a function does not return its result \"{}\"", name);
    function.results.push_back(inner_endpoint(returned.at(name), nodes, functions));
  }
  return function;
}

}  // namespace

Endpoint Endpoint::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {std::string(text)};
  const int64_t index = parse_integer(text.substr(colon + 1)).value_or(-1);
  require(index >= 0 && index < kMostOutputs, "\"{}\" is not the name of a tensor", text);
  return {std::string(text.substr(0, colon)), index};
}

std::string Endpoint::name() const { return index == 0 ? node : fmt::format("{}:{}", node, index); }

NodeIndex::NodeIndex(const Function& function) : function_(function) {
  for (const NodeDef& node : function.nodes) {
    require(positions_.emplace(node.name, positions_.size()).second, "two nodes are called \"{}\"", node.name);
  }
}

size_t NodeIndex::position(const std::string& name) const {
  const auto found = positions_.find(name);
  require(found != positions_.end(), "there is no node \"{}\"", name);
  return found->second;
}

void Library::add(std::string_view message) {
  for (WireReader in(message); in.next();) {
    if (in.field() != LibraryField::function) continue;
    const std::string_view function = in.bytes();
    messages_.emplace(field_of(field_of(function, FunctionField::signature), OpField::name), function);
  }
}

const Function& Library::at(const std::string& name) {
  require(has(name), "there is no function \"{}\"", name);
  if (!parsed_.contains(name)) parsed_.emplace(name, parse_function(messages_.at(name), messages_));
  return parsed_.at(name);
}

const Function* Library::called_by(const NodeDef& node) {
  if (node.op == "PartitionedCall" || node.op == "StatefulPartitionedCall") return &at(node.attributes.text("f"));
  return has(node.op) ? &at(node.op) : nullptr;
}

GraphDef parse_graph_def(std::string_view message) {
  GraphDef graph;
  for (WireReader in(message); in.next();) {
    if (in.field() == GraphField::node) read_node(in.bytes(), graph.main);
    if (in.field() == GraphField::library) graph.library.add(in.bytes());
    if (in.field() != GraphField::versions) continue;
    for (WireReader versions(in.bytes()); versions.next();) {
      if (versions.field() == VersionsField::producer) graph.producer = versions.integer();
    }
  }
  for (NodeDef& node : graph.main.nodes) {
    for (Endpoint& input : node.inputs) input = Endpoint::parse(input.node);
  }
  return graph;
}

std::string_view field_of(std::string_view message, uint32_t field) {
  std::string_view found;
  for (WireReader in(message); in.next();) {
    if (in.field() == field) found = in.bytes();
  }
  return found;
}

BinaryMessage::BinaryMessage(const MappedFile& file, bool is_text, std::string (*from_text)(std::string_view))
    : bytes(file.text()), owner(file.mapping()) {
  if (!is_text) return;
  const auto binary = std::make_shared<std::string>(from_text(bytes));
  bytes = *binary;
  owner = binary;
}

void report_damage(const MappedFile& file, std::string_view kind, const std::function<void()>& read) {
  try {
    read();
  } catch (const Refusal& refusal) {
    bad_input("{} cannot be read as {}: {}", file.path().string(), kind, refusal.what());
  } catch (const protozero::exception&) {
    bad_input("{} cannot be read as {}: it is damaged or cut short", file.path().string(), kind);
  }
}

}  // namespace opfit::tensorflow

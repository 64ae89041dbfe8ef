#include "graph/node.h"

#include <algorithm>

#include "support/error.h"

namespace opfit {

ValueData& Value::data() const {
  if (data_ == nullptr) decline("a needed input is missing");
  return *data_;
}

const Tensor& Value::constant() const {
  if (!is_constant()) {
    decline("{} must be a constant, but is computed at run time", name().empty() ? "an input" : '"' + name() + '"');
  }
  return data_->constant;
}

Node* Value::only_user() const {
  const std::vector<Node*>& all = users();
  if (all.empty() || is_output()) return nullptr;
  return std::all_of(all.begin(), all.end(), [&](const Node* user) { return user == all[0]; }) ? all[0] : nullptr;
}

Node::Node() = default;
Node::Node(const Node& other) = default;
Node::Node(Node&& other) noexcept = default;
Node::~Node() = default;

Value Node::input(size_t index) const {
  const Value value = optional_input(index);
  require(static_cast<bool>(value), "input {} is missing", index);
  return value;
}

Value Node::output(size_t index) const {
  require(index < outputs.size(), "output {} is missing", index);
  return outputs[index];
}

Types Node::input_types() const { return types_of(inputs); }

Types Node::output_types() const { return types_of(outputs); }

Encoding Node::result_encoding() const {
  for (const Value value : outputs) {
    if (value.is_quantized()) return value.encoding();
  }
  return {};
}

Graph& Node::body(std::string_view role) const {
  for (const Body& each : bodies) {
    if (each.name == role) return *each.graph;
  }
  decline("the subgraph {} is missing", role);
}

Types types_of(const Values& values) {
  Types types;
  types.reserve(values.size());
  for (const Value value : values) types.push_back(value ? value.type() : Type::unknown());
  return types;
}

std::string signature_of(const Node& node) {
  std::string signature;
  const auto list = [&](const Values& values, bool with_constants) {
    constexpr int kShown = 4;
    int count = 0;
    for (const Value value : values) {
      if (!value || (value.is_constant() && !with_constants)) continue;
      if (count > 0) signature += ", ";
      signature += count < kShown ? to_string(value.type()) : "...";
      if (++count > kShown) break;
    }
  };
  list(node.inputs, false);
  signature += " -> ";
  list(node.outputs, true);
  if (signature.find('[') == std::string::npos) return "";  // a file need not give the types
  return signature;
}

std::string to_string(const Node& node) {
  if (node.is_core()) return to_string(node.op);
  Strings parts;
  for (const Attribute& attribute : node.attributes) parts.push_back(attribute.name + "=" + to_string(attribute));
  return fmt::format("{}-{}{{{}}}", node.type, node.version, join(parts, " "));
}

}  // namespace opfit

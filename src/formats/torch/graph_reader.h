#pragma once

#include <map>

#include "formats/common/json.h"
#include "formats/torch/aliases.h"

namespace opfit::torch {

// Reads the nodes of a graph in model.json into a Graph. Damage is a Refusal or a Json::exception.
class GraphReader {
 public:
  // The names of one graph in the file.
  struct Scope {
    const Json& graph;
    std::map<std::string, Aliases::Id> tensors;
  };

  explicit GraphReader(Graph& graph) : graph_(graph), aliases_(graph) {}

  Aliases::Id define(Scope& scope, const std::string& name, Value value);
  Value add_input(Scope& scope, const Json& argument);
  void read_nodes(Scope& scope);
  Value present_value(Aliases::Id id) { return aliases_.read(id); }
  Value value_of(const Scope& scope, const Json& argument);  // a literal becomes a constant, and None a null value
  void finish();                                             // once the graph has its outputs

 private:
  using Operands = std::vector<std::optional<Aliases::Id>>;  // for each input of a node, the tensor that it is

  Type declared_type(const Scope& scope, const Json& argument);
  Operands read_arguments(Scope& scope, const Json& stated, Node& node);
  bool inline_wrapped_graph(Scope& scope, const Json& stated);
  void read_node(Scope& scope, const Json& stated);
  void bind_outputs(Scope& scope, const Node& node, const Operands& operands);

  Graph& graph_;
  Aliases aliases_;
  std::map<std::string, Dim> sizes_;  // by their text in the file
  std::map<Aliases::Id, bool> is_contiguous_;
  Strings module_layers_;
  Strings module_paths_;
};

// The name of the tensor or symbolic number that an argument refers to; empty for a literal.
std::string name_in(const Json& argument);

}  // namespace opfit::torch

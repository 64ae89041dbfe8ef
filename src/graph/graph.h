#pragma once

#include "graph/node.h"

namespace opfit {

// An input or output. Its name outlives whatever happens to the value behind it.
struct Port {
  std::string name;
  Value value;
  Attributes extras;  // further names, signature names, layouts
};

// Nodes in an order in which they can run.
class Graph {
 public:
  Graph();
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph&& other) noexcept;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();
  Graph clone() const;  // bodies too; constants share their elements

  // Readers build a graph with these. Passes use a Builder.
  Value add_value(Type type, std::string name = {});  // for a node's output
  Value add_constant(Tensor tensor, std::string name = {});
  Value add_input(Type type, std::string name);
  Node& append(Node node);  // its inputs and outputs must be values of this graph
  void add_output(Value value, std::string name);
  void sort();  // puts nodes after their producers, moving as few as it can; BadInput on a cycle

  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  Values input_values() const;
  Values output_values() const;
  void set_inputs(std::vector<Port> ports);
  void set_outputs(std::vector<Port> ports);

  // A snapshot, safe to walk while patching: skip the nodes that have become `erased`.
  std::vector<Node*> nodes() const;
  size_t size() const { return nodes_.size(); }

  void set_input(Node& node, size_t index, Value value);
  void replace_uses(Value old_value, Value new_value);
  void erase(Node& node);  // and the core nodes that only it used, unless they define symbols

  // Drops nodes that no output, effect or symbol needs, here and in bodies, and frees what they held.
  // Handles to their values, and to unused constants, are no longer valid.
  void prune();

  std::string name;
  Attributes extras;

 private:
  friend class Patch;
  void link(std::list<Node>::iterator position);
  void unlink(Node& node);

  std::list<Node> nodes_;
  std::list<Node> erased_;
  std::list<ValueData> values_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

// Calls `visit` on the graph, and then on each body within it, at any depth.
void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit);
void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit);  // bodies too
std::string to_string(const Graph& graph);

}  // namespace opfit

#pragma once

#include "graph/node.h"

namespace opfit {

// A graph input or output. It keeps its name when a pass replaces its value.
struct Port {
  std::string name;
  Value value;
  Attributes extras;  // further names, signature names, layouts
};

// A list of nodes in topological order.
class Graph {
 public:
  Graph();
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph&& other) noexcept;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();
  Graph clone() const;  // clones subgraphs too; constants share their elements

  // File readers build a graph with these. Passes use a Builder.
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

  // Returns a copy of the list, so the graph may be patched during a loop over it. Skip nodes that have become
  // `erased`.
  std::vector<Node*> nodes() const;
  size_t size() const { return nodes_.size(); }
  // Grows whenever a node, a value or a connection changes through this class. Subgraphs have their own.
  uint64_t revision() const { return revision_; }

  void set_input(Node& node, size_t index, Value value);
  void replace_uses(Value old_value, Value new_value);
  void erase(Node& node);  // also erases core nodes that this leaves unused, unless they define symbols

  // Dead code elimination, here and in subgraphs. Nodes that have side effects or define a needed symbol stay.
  // Invalidates handles to the removed values and to unused constants.
  void prune();

  std::string name;
  Attributes extras;

 private:
  friend class Patch;
  void link(std::list<Node>::iterator position);
  void unlink(Node& node);
  void drop_unused_values();

  std::list<Node> nodes_;
  std::list<Node> erased_;
  // nodes_ as an array, which is much faster to walk. Empty from a change of the order until the next prune().
  std::vector<Node*> order_;
  std::vector<std::unique_ptr<ValueData>> values_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  uint64_t revision_ = 0;
  uint64_t pruned_revision_ = 0;
};

bool has_effects(const Node& node);  // itself, or in one of its subgraphs

// Calls `visit` on the graph, and then on each subgraph within it, at any depth.
void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit);
void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit);  // subgraphs too
std::string to_string(const Graph& graph);

}  // namespace opfit

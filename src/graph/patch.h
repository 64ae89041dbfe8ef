#pragma once

#include "graph/graph.h"

namespace opfit {

// Nodes built on the side. They may read values of a graph, which knows nothing of them until the patch is applied,
// so a patch that is not wanted is simply dropped.
class Patch {
 public:
  Patch();
  Patch(Patch&& other) noexcept;
  Patch& operator=(Patch&& other) noexcept;
  Patch(const Patch&) = delete;
  Patch& operator=(const Patch&) = delete;
  ~Patch();

  Value constant(Tensor tensor, std::string name = {});
  Node& append(Node node, const Types& outputs);

  // The new nodes that `results` depend on, in order.
  std::vector<Node*> nodes_for(const Values& results) const;

  // Puts the new nodes where `node` is, moves the uses of its outputs to `results`, and erases it. New values take
  // over the old ones' names, and new nodes the sources of what was erased. A null result stands for an unused
  // output. Refuses, changing nothing, unless the types agree. Returns the nodes that went in.
  std::vector<Node*> replace(Graph& graph, Node& node, const Values& results);
  // The same with no check of types, for importing, where the file's own types are missing or stale.
  std::vector<Node*> supersede(Graph& graph, Node& node, const Values& results);
  // Puts the new nodes first or last in the graph. The caller connects them, with set_input or set_outputs.
  void prepend_to(Graph& graph);
  void append_to(Graph& graph);

  // For a patch that reads no other graph and is to become one.
  Value input(Type type, std::string name = {});
  Graph finish(const std::vector<Port>& outputs);
  Graph finish(const Values& outputs);  // named as the values are, or else output_0, output_1, ...

  // Given to each node appended from now on that has none of its own.
  void set_sources(Sources sources) { sources_ = std::move(sources); }

 private:
  std::vector<Node*> splice(Graph& graph, std::list<Node>::iterator before);

  std::list<Node> nodes_;
  std::list<ValueData> values_;
  std::vector<Port> inputs_;
  Sources sources_;
};

// What an op converter or a rewrite gives back: values for a node's outputs, or the reason why it cannot.
struct Outcome {
  Outcome(Value value) : values{value} {}
  Outcome(Values results) : values(std::move(results)) {}
  static Outcome refusal(std::string why);
  static Outcome no_match() { return refusal({}); }  // not this rule's pattern: nothing worth telling the user
  // For a pattern that ends downstream of the node it was tried on: the values replace those of `last`.
  static Outcome instead_of(Node& last, Values results);

  explicit operator bool() const { return !refused; }

  Values values;
  Node* replaced = nullptr;
  bool refused = false;
  std::string reason;
};

template <class... Args>
Outcome refuse(fmt::format_string<const Args&...> text, const Args&... arguments) {
  return Outcome::refusal(fmt::vformat(text, fmt::make_format_args(arguments...)));
}

// Runs an op converter or a rewrite, and turns a Refusal that it throws into one that it returns.
Outcome attempt(const std::function<Outcome()>& rule);

}  // namespace opfit

#pragma once

#include "graph/graph.h"

namespace opfit {

// New nodes, built apart from the graph that they are meant for. They may read that graph's values, but it is not
// changed until the patch is applied, so an unwanted patch needs no undo.
class Patch {
 public:
  Patch();
  Patch(Patch&& other) noexcept;
  Patch& operator=(Patch&& other) noexcept;
  Patch(const Patch&) = delete;
  Patch& operator=(const Patch&) = delete;
  ~Patch();

  Value constant(Tensor tensor, std::string name = {});
  Node& append(Node node, Types outputs);

  // The new nodes that `results` depend on, in order.
  std::vector<Node*> nodes_for(const Values& results) const;

  // Puts the new nodes where `node` is, moves the uses of its outputs to `results`, and erases it. New values inherit
  // the old ones' names, and new nodes inherit the source layers of the erased ones. A null result stands for an unused
  // output. If the types do not agree, throws a Refusal and changes nothing. Returns the inserted nodes.
  std::vector<Node*> replace(Graph& graph, Node& node, const Values& results);
  // As replace(), but without checking types. For importing, where the file's own types may be missing or stale.
  std::vector<Node*> supersede(Graph& graph, Node& node, const Values& results);
  // Puts the new nodes first or last in the graph. The caller connects them, with set_input or set_outputs.
  void prepend_to(Graph& graph);
  void append_to(Graph& graph);

  // These build a graph of its own from a patch that reads no other graph's values, constants aside.
  Value input(Type type, std::string name = {});
  Graph finish(const std::vector<Port>& outputs);
  Graph finish(const Values& outputs);  // named as the values are, or else output_0, output_1, ...

  // Sets the source layers of each node appended from now on that has none of its own.
  void set_sources(Sources sources) { sources_ = std::move(sources); }

 private:
  Value add_value(Type type, std::string name);
  std::vector<Node*> splice(Graph& graph, std::list<Node>::iterator before);

  std::list<Node> nodes_;
  std::vector<std::unique_ptr<ValueData>> values_;
  std::vector<Port> inputs_;
  Sources sources_;
};

// The result of an op converter or a rewrite: replacements for a node's outputs, or the reason why it refused.
struct Outcome {
  Outcome(Value value) : values{value} {}
  Outcome(Values results) : values(std::move(results)) {}
  static Outcome refusal(std::string why);
  static Outcome no_match() { return refusal({}); }  // the pattern does not match: no reason to show the user
  // For a pattern that ends downstream of the node it was tried on: `results` replace the outputs of `last` instead.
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

// Runs an op converter or a rewrite. If it throws a Refusal, returns that as a refused Outcome.
Outcome attempt(const std::function<Outcome()>& rule);

}  // namespace opfit

#include <algorithm>

#include "formats/tensorflow/import/structure.h"

namespace opfit::tensorflow::importing {
namespace {

using Mask = std::vector<bool>;

template <class T>
std::vector<T> kept(const std::vector<T>& items, const Mask& keep) {
  std::vector<T> result;
  for (size_t i = 0; i < items.size(); ++i) {
    if (keep[i]) result.push_back(items[i]);
  }
  return result;
}

Mask used(const Values& values) {
  Mask mask;
  for (const Value value : values) mask.push_back(value.is_used());
  return mask;
}

void keep_inputs(Graph& graph, Node& n, const Mask& keep) {
  const Values inputs = kept(n.inputs, keep);
  for (size_t i = 0; i < n.inputs.size(); ++i) graph.set_input(n, i, i < inputs.size() ? inputs[i] : Value());
  n.inputs.resize(inputs.size());
}

void keep_outputs(Node& n, const Mask& keep) {
  for (size_t i = 0; i < keep.size(); ++i) {
    if (!keep[i]) n.outputs[i].data().producer = nullptr;
  }
  n.outputs = kept(n.outputs, keep);
}

// The patterns of loops are easier to see without them.
void skip_identities(Graph& body) {
  for (const Node* n : body.nodes()) {
    if (n->type == "Identity" && n->inputs.size() == 1) body.replace_uses(n->output(), n->input(0));
  }
}

void trim_branches(Graph& graph, Node& n) {
  const Mask results = used(n.outputs);
  Mask arguments(n.inputs.size() - 1, false);
  for (const Body& body : n.bodies) {
    body.graph->set_outputs(kept(body.graph->outputs(), results));
    trim_control(*body.graph);
    for (size_t i = 0; i < arguments.size(); ++i)
      arguments[i] = arguments[i] || body.graph->inputs()[i].value.is_used();
  }
  for (const Body& body : n.bodies) body.graph->set_inputs(kept(body.graph->inputs(), arguments));
  keep_outputs(n, results);
  arguments.insert(arguments.begin(), true);
  keep_inputs(graph, n, arguments);
}

// Marks the loop variables that the marked ones, and the body's side effects, are computed from.
void mark_sources(const Graph& body, Mask& needed) {
  ValueMap<size_t> variables;
  Values pending;
  for (size_t i = 0; i < needed.size(); ++i) {
    variables[body.inputs()[i].value] = i;
    if (needed[i]) pending.push_back(body.outputs()[i].value);
  }
  for (const Node* n : body.nodes()) {
    bool has_effects = n->has_effects;
    for (const Body& inner : n->bodies)
      for_each_node(*inner.graph, [&](const Node& each) { has_effects |= each.has_effects; });
    if (has_effects) pending.insert(pending.end(), n->inputs.begin(), n->inputs.end());
  }
  for (ValueSet seen; !pending.empty();) {
    const Value x = pending.back();
    pending.pop_back();
    if (!seen.insert(x).second) continue;
    if (const Node* n = x.producer()) pending.insert(pending.end(), n->inputs.begin(), n->inputs.end());
    if (!variables.contains(x)) continue;
    needed[variables.at(x)] = true;
    pending.push_back(body.outputs()[variables.at(x)].value);
  }
}

void trim_loop(Graph& graph, Node& n) {
  Graph& condition = n.body("cond");
  Graph& body = n.body("body");
  skip_identities(condition);
  skip_identities(body);
  trim_control(condition);
  trim_control(body);
  Mask needed = used(n.outputs);
  for (size_t i = 0; i < needed.size(); ++i) needed[i] = needed[i] || condition.inputs()[i].value.is_used();
  mark_sources(body, needed);

  body.set_outputs(kept(body.outputs(), needed));
  body.prune();
  body.set_inputs(kept(body.inputs(), needed));
  condition.set_inputs(kept(condition.inputs(), needed));
  keep_outputs(n, needed);
  keep_inputs(graph, n, needed);
}

}  // namespace

void trim_control(Graph& graph) {
  graph.prune();
  const std::vector<Node*> nodes = graph.nodes();
  bool has_bodies = false;
  for (auto each = nodes.rbegin(); each != nodes.rend(); ++each) {
    Node& n = **each;
    if (n.is_core()) continue;
    has_bodies |= !n.bodies.empty();
    if (n.type == "Print" && !n.inputs.empty()) {  // its other inputs are only printed
      Mask first(n.inputs.size(), false);
      first[0] = true;
      keep_inputs(graph, n, first);
    }
    if (n.bodies.empty() && !n.has_effects && std::ranges::none_of(n.outputs, &Value::is_used)) graph.erase(n);
    if (!n.bodies.empty()) (n.type.ends_with("While") ? trim_loop : trim_branches)(graph, n);
  }
  if (has_bodies) graph.prune();
}

}  // namespace opfit::tensorflow::importing

#include "formats/tensorflow/functionalize.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <utility>

#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/regions.h"
#include "support/error.h"
#include "support/limits.h"

namespace opfit::tensorflow {
namespace {

using Endpoints = std::vector<Endpoint>;

bool is_dataflow_control(const NodeDef& node) {
  return is_op(node, "Switch") || is_op(node, "Merge") || is_op(node, "Enter") || is_op(node, "Exit") ||
         is_op(node, "NextIteration");
}

// A function that is being collected from the nodes of one region.
struct Part {
  size_t region = Regions::kOutermost;
  Function function;
  std::set<Endpoint> given;     // tensors that it gets as arguments in any case
  std::set<Endpoint> captured;  // tensors that it reads from outside
  std::set<std::string> after;  // nodes outside that must run first
  std::set<size_t> seen;
  std::vector<size_t> pending;
  std::map<size_t, Endpoint> replacements;  // for each Merge or Exit, an output of an If or While
};

class Functionalizer {
 public:
  explicit Functionalizer(const Function& function)
      : function_(function), index_(function), regions_(function, index_) {}

  Function run() {
    mark_needed();
    Part part{.given = {function_.arguments.begin(), function_.arguments.end()}};
    part.function.arguments = function_.arguments;
    for (const std::string& name : function_.effects) wait_for(part, name, part.function.effects);
    collect(part, function_.results);
    return std::move(part.function);
  }

 private:
  const NodeDef& node_at(size_t position) const { return function_.nodes[position]; }

  // A training graph's gradients add results to its conditions and variables to its loops. Those that are not needed
  // must stay out, since they depend on what follows the condition or loop.
  void mark_needed() {
    const std::set<Endpoint> given(function_.arguments.begin(), function_.arguments.end());
    needed_.assign(function_.nodes.size(), false);
    std::vector<size_t> stack;
    const auto visit = [&](const Endpoint& tensor) {
      if (given.contains(tensor)) return;
      const size_t node = index_.position(tensor.node);
      if (!needed_[node]) stack.push_back(node);
      needed_[node] = true;
    };
    std::ranges::for_each(function_.results, visit);
    for (const std::string& name : function_.effects) visit({name});
    while (!stack.empty()) {
      const NodeDef& node = node_at(stack.back());
      stack.pop_back();
      std::ranges::for_each(node.inputs, visit);
      for (const std::string& name : node.after) visit({name});
    }
  }

  void collect(Part& part, const Endpoints& results) {
    for (const Endpoint& result : results) part.function.results.push_back(read(part, result));
    while (!part.pending.empty()) {
      const size_t next = part.pending.back();
      part.pending.pop_back();
      NodeDef node = rewritten(part, next);
      part.function.nodes.push_back(std::move(node));
    }
  }

  void spend() { require(++steps_ <= limits::kNodes * 16, "its conditions and loops are too large"); }

  void include(Part& part, size_t node) {
    spend();
    if (part.seen.insert(node).second) part.pending.push_back(node);
  }

  // Whether the node only hands its first input on, into or within a region.
  static bool hands_on(const NodeDef& node) {
    const bool is_invariant = is_op(node, "Enter") && node.attributes.flag("is_constant");
    return !node.inputs.empty() && (is_op(node, "Switch") || is_invariant || node.op == "LoopCond");
  }

  // The name by which `part` reads a tensor.
  Endpoint read(Part& part, Endpoint tensor) {
    while (!part.given.contains(tensor)) {
      spend();
      const size_t region = regions_.of_tensor(tensor);
      if (region != part.region && regions_.lies_in(part.region, region)) {
        part.captured.insert(tensor);
        break;
      }
      const size_t position = index_.position(tensor.node);
      const NodeDef& node = node_at(position);
      if (region != part.region || !hands_on(node)) {
        include(part, position);
        break;
      }
      for (const std::string& name : node.after) wait_for(part, name, part.function.effects);
      tensor = node.inputs[0];
    }
    return tensor;
  }

  void wait_for(Part& part, const std::string& name, Strings& after) {
    const size_t position = index_.position(name);
    const size_t region = regions_.of_node(position);
    const NodeDef& node = node_at(position);
    if (region != part.region) {
      if (regions_.lies_in(part.region, region)) part.after.insert(name);
    } else if (!part.given.contains({name}) && !hands_on(node) && !is_op(node, "Enter")) {
      include(part, position);
      after.push_back(name);
    }
  }

  NodeDef rewritten(Part& part, size_t position) {
    NodeDef node = node_at(position);
    const bool belongs = regions_.of_node(position) == part.region;
    if (belongs && !is_dataflow_control(node)) {
      for (Endpoint& input : node.inputs) input = read(part, input);
      for (const std::string& name : std::exchange(node.after, {})) wait_for(part, name, node.after);
      return node;
    }
    if (belongs && !part.replacements.contains(position)) {
      if (const std::optional<size_t> branch = regions_.joined_by(position)) add_condition(part, *branch, position);
      if (is_op(node, "Exit") && !node.inputs.empty()) add_exit(part, position);
    }
    if (const auto found = part.replacements.find(position); found != part.replacements.end()) {
      return {.name = node.name, .op = "Identity", .inputs = {found->second}};
    }
    return {.name = node.name,
            .op = node.op,
            .attributes = {{kRefusal, "it is part of a condition or loop that tf.cond and tf.while_loop do not make"}}};
  }

  // Gives `node` its bodies, and all that they read from outside as further inputs.
  void add_with_bodies(Part& outer, NodeDef node, std::span<Part> bodies, Endpoints arguments) {
    std::set<Endpoint> captured;
    for (const Part& body : bodies) {
      captured.insert(body.captured.begin(), body.captured.end());
      for (const std::string& name : body.after) wait_for(outer, name, node.after);
    }
    for (const Endpoint& tensor : captured) {
      arguments.push_back(tensor);
      node.inputs.push_back(read(outer, tensor));
      if (node.op == "While") bodies.back().function.results.push_back(tensor);
    }
    for (Part& body : bodies) {
      body.function.arguments = arguments;
      node.bodies.push_back(std::make_shared<Function>(std::move(body.function)));
    }
    outer.function.nodes.push_back(std::move(node));
  }

  bool depends_on(size_t node, size_t earlier) {
    std::set<size_t> seen;
    for (std::vector<size_t> stack{node}; !stack.empty() && !seen.contains(earlier);) {
      const NodeDef& next = node_at(stack.back());
      stack.pop_back();
      const auto visit = [&](const std::string& name) {
        if (!index_.has(name)) return;
        spend();
        const size_t source = index_.position(name);
        if (regions_.rank_of(source) >= regions_.rank_of(earlier) && seen.insert(source).second)
          stack.push_back(source);
      };
      for (const Endpoint& input : next.inputs) visit(input.node);
      std::ranges::for_each(next.after, visit);
    }
    return seen.contains(earlier);
  }

  // Many conditions may share a predicate, and one may feed the next. So only the Merge nodes whose branches share some
  // computation become one If. Gradients read from the forward branches too, but come after their Merge nodes.
  void group_merges(size_t if_false) {
    std::vector<size_t> merges = regions_[if_false].merges;
    std::erase_if(merges, [&](size_t merge) { return !needed_[merge]; });
    std::vector<size_t> leaders(merges.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leader_of = [&](size_t i) {
      while (leaders[i] != i) i = leaders[i] = leaders[leaders[i]];
      return i;
    };
    std::map<size_t, size_t> owners;
    for (size_t i = 0; i < merges.size(); ++i) {
      std::set<size_t> sharers;
      for (std::vector<size_t> stack{merges[i]}; !stack.empty();) {
        const NodeDef& node = node_at(stack.back());
        stack.pop_back();
        for (const Endpoint& input : node.inputs) {
          if (!index_.has(input.node)) continue;
          const size_t source = index_.position(input.node);
          const size_t region = regions_.of_node(source);
          const bool is_inside = regions_.lies_in(region, if_false) || regions_.lies_in(region, if_false + 1);
          if (!is_inside || node_at(source).op == "Const") continue;
          const auto [owner, is_new] = owners.try_emplace(source, i);
          if (is_new) stack.push_back(source);
          if (owner->second != i) sharers.insert(owner->second);
        }
      }
      for (const size_t other : sharers) {
        if (leader_of(other) == leader_of(i) || depends_on(merges[i], merges[other])) continue;
        leaders[leader_of(other)] = leader_of(i);
      }
    }
    for (size_t i = 0; i < merges.size(); ++i) {
      leaders_[merges[i]] = merges[leader_of(i)];
      groups_[merges[leader_of(i)]].push_back(merges[i]);
    }
  }

  void add_condition(Part& outer, size_t if_false, size_t merge) {
    if (!leaders_.contains(merge)) group_merges(if_false);
    if (!leaders_.contains(merge)) return;
    const std::vector<size_t>& merges = groups_.at(leaders_.at(merge));
    NodeDef node{.name = node_at(merges[0]).name + " (If)", .op = "If"};
    node.inputs = {read(outer, regions_[if_false].predicate)};
    std::array<Part, 2> branches{Part{.region = if_false + 1}, Part{.region = if_false}};
    for (Part& branch : branches) {
      Endpoints results;
      for (const size_t each : merges) {
        const Endpoints& inputs = node_at(each).inputs;
        outer.replacements[each] = {node.name, std::ssize(results)};
        results.push_back(inputs[regions_.of_tensor(inputs[0]) == branch.region ? 0 : 1]);
      }
      collect(branch, results);
    }
    add_with_bodies(outer, std::move(node), branches, {});
  }

  // The node of the given op among those that feed `node`, if it has an input itself.
  const NodeDef* feeder(const NodeDef& node, std::string_view op) const {
    for (const Endpoint& input : node.inputs) {
      if (!index_.has(input.node)) continue;
      if (const NodeDef& source = index_.at(input.node); is_op(source, op) && !source.inputs.empty()) return &source;
    }
    return nullptr;
  }

  void add_exit(Part& outer, size_t exit) {
    const NodeDef* gate = feeder(node_at(exit), "Switch");
    const NodeDef* merge = gate != nullptr ? feeder(*gate, "Merge") : nullptr;
    if (merge == nullptr) return;
    const size_t variable = index_.position(merge->name);
    const size_t frame = regions_.of_node(variable);
    if (regions_[frame].parent != outer.region) return;
    if (!outer.replacements.contains(variable)) add_loop(outer, frame);
    if (outer.replacements.contains(variable)) outer.replacements[exit] = outer.replacements.at(variable);
  }

  void add_loop(Part& outer, size_t frame) {
    const Regions::Region& region = regions_[frame];
    if (!region.loop_condition) return;
    const NodeDef& condition = node_at(*region.loop_condition);
    std::vector<const NodeDef*> enters;
    Endpoints variables;
    Endpoints next_values;
    Strings effects;
    std::vector<size_t> merges = region.merges;
    std::erase_if(merges, [&](size_t merge) { return !needed_[merge]; });
    for (const size_t merge : merges) {
      const NodeDef* next = feeder(node_at(merge), "NextIteration");
      enters.push_back(feeder(node_at(merge), "Enter"));
      if (next == nullptr || enters.back() == nullptr) return;
      variables.push_back({node_at(merge).name});
      next_values.push_back(next->inputs[0]);
      effects.insert(effects.end(), next->after.begin(), next->after.end());
    }
    NodeDef node{.name = condition.name + " (While)", .op = "While"};
    for (size_t i = 0; i < enters.size(); ++i) {
      outer.replacements[merges[i]] = {node.name, static_cast<int64_t>(i)};
      node.inputs.push_back(read(outer, enters[i]->inputs[0]));
      for (const std::string& name : enters[i]->after) wait_for(outer, name, node.after);
    }
    const Part empty{.region = frame, .given = {variables.begin(), variables.end()}};
    std::array<Part, 2> bodies{empty, empty};
    collect(bodies[0], {{condition.name}});
    for (const std::string& name : effects) wait_for(bodies[1], name, bodies[1].function.effects);
    collect(bodies[1], next_values);
    add_with_bodies(outer, std::move(node), bodies, variables);
  }

  const Function& function_;
  NodeIndex index_;
  Regions regions_;
  std::vector<bool> needed_;                      // for each node
  std::map<size_t, size_t> leaders_;              // for each Merge of a condition, the one that stands for its group
  std::map<size_t, std::vector<size_t>> groups_;  // by leader
  int64_t steps_ = 0;
};

}  // namespace

bool has_dataflow_control(const Function& function) {
  return std::ranges::any_of(
      function.nodes, [](const NodeDef& node) { return is_dataflow_control(node) && !node.attributes.has(kRefusal); });
}

Function functionalized(const Function& function) { return Functionalizer(function).run(); }

}  // namespace opfit::tensorflow

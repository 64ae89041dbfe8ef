#include "legalize/search.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "legalize/rewrites/parts.h"
#include "ops/folding.h"

namespace opfit {
namespace {

constexpr int kLongestChain = 6;
constexpr int kShortChain = 2;
constexpr int kLongSearch = 200;     // attempted rewrites
constexpr int kMostAttempts = 2000;  // for one node

struct Step {
  const Rewrite* rewrite = nullptr;
  std::unique_ptr<Builder> patch;
  Outcome outcome = Outcome::no_match();
};

// A key for memoizing: all that a rewrite of this node can depend on, except the values of large constants.
std::string describe(const Node& node) {
  std::string key = to_string(node.op);
  for (const Value input : node.inputs) {
    const bool is_small = input.is_constant() && input.constant().count() <= 8;
    key += is_small ? to_string(input.constant()) : to_string(input.type());
    key += fmt::format("{}{}", input.quantization(), input.is_constant() ? "c" : "");
  }
  return key + to_string(node.result_encoding());
}

bool has_high_rank(Value x) { return x.rank() > kPlainRank; }

// Whether the next simplification merges `made`, which yields a rewrite's result, with all that reads it. Its shape
// then never reaches the target.
bool merges_away(const Node& made, const Values& results, const Values& outputs) {
  if (!made.as<Reshape>() || results != Values{made.output()} || outputs[0].is_output()) return false;
  const auto& users = outputs[0].users();
  return !users.empty() && std::ranges::all_of(users, [](const Node* user) { return user->as<Reshape>() != nullptr; });
}

// Depth first, in the catalogue's order, so the result is the same on every run.
class Search {
 public:
  Search(const Format& format, const LegalizeOptions& options) : format_(format), options_(options) {}

  std::optional<std::string> why_illegal(const Node& node) const {
    if (!node.is_core()) return std::nullopt;
    if (options_.avoid && options_.avoid(node)) return std::string(kAvoided);
    return why_not_lowered(node, format_, options_.lowering);
  }

  // The first step of a chain that ends in legal nodes. `tried` gets why each other rewrite failed.
  // `ancestors` describe the nodes that this one was rewritten from, to which the chain must not lead back.
  std::optional<Step> first_step(const Node& node, const std::string& reason, const Strings& ancestors,
                                 Strings& tried) {
    // Where a long search came to nothing, further layers with the same fault get only the short chains.
    const std::string fault = fmt::format("{}: {}", node.op_name(), reason);
    calls_ = 0;
    longest_ = fruitless_.contains(fault) ? kShortChain : kLongestChain;
    open_ = ancestors;
    passing_.clear();
    for (const Value y : node.outputs) {
      if (is_read_only_by_rewrites(y)) passing_.insert(y);
    }
    std::optional<Step> step = step_for(node, describe(node), 0, &tried);
    if (!step && calls_ > kLongSearch) fruitless_.insert(fault);
    return step;
  }

 private:
  // A rewrite to a lower rank reshapes its inputs and its result. Between two such rewrites the Reshapes merge, so the
  // tensor of high rank is only "passing": it never reaches the target, and is no fault of either rewrite.
  bool is_read_only_by_rewrites(Value y) const {
    return has_high_rank(y) && !y.is_output() &&
           std::ranges::all_of(y.users(), [&](const Node* user) { return user->as<Reshape>() || why_illegal(*user); });
  }

  // Which values of a patch are passing. Its results are if the outputs that they replace are.
  Values passing_values(const std::vector<Node*>& nodes, const Values& results, const Values& outputs) const {
    Values passing;
    for (const Node* made : nodes) {
      for (const Value y : made->outputs) {
        const auto index = static_cast<size_t>(std::ranges::find(results, y) - results.begin());
        const bool is_result = index < std::min(results.size(), outputs.size());
        if (has_high_rank(y) && (!is_result || passing_.contains(outputs[index]))) passing.push_back(y);
      }
    }
    return passing;
  }

  bool is_passing_reshape(const Node& node) const {
    if (!node.as<Reshape>()) return false;
    const Values ends{node.input(0), node.output()};
    return std::ranges::any_of(ends, has_high_rank) &&
           std::ranges::all_of(ends, [&](Value x) { return !has_high_rank(x) || passing_.contains(x); });
  }

  // Adds to a description what the node's neighbours allow.
  std::string describe_in_place(const Node& node, std::string key) const {
    for (const Values* values : {&node.inputs, &node.outputs}) {
      for (const Value x : *values) key += passing_.contains(x) ? 'p' : '-';
    }
    return key;
  }

  std::optional<Step> step_for(const Node& node, std::string description, int depth, Strings* tried) {
    open_.push_back(std::move(description));
    std::optional<Step> found;
    for (const Rewrite& rewrite : all_rewrites()) {
      if (rewrite.op != nullptr && rewrite.op != node.op.info()) continue;
      if (rewrite.is_for_targets && !options_.lowering.why_illegal && !options_.avoid) continue;
      if (rewrite.is_for_floats && options_.precedes_calibration) continue;
      if (rewrite.is_for_half && !options_.lowering.computes_in_half) continue;
      if (++calls_ > kMostAttempts) break;
      Step step{&rewrite, std::make_unique<Builder>()};
      step.outcome = attempt([&] { return rewrite.apply(*step.patch, node); });
      std::optional<std::string> fault = step.outcome ? fault_in(step, node, depth) : step.outcome.reason;
      if (!fault && rewrite.fidelity == Fidelity::approximate && !options_.approximate) {
        fault = "it would fit, but is approximate and needs --approximate";
        if (options_.misses_approximation) *options_.misses_approximation = true;
      }
      if (!fault) {
        found = std::move(step);
        break;
      }
      if (tried && !fault->empty()) tried->push_back(fmt::format("{}: {}", rewrite.name, *fault));
    }
    open_.pop_back();
    return found;
  }

  std::optional<std::string> fault_in(const Step& step, const Node& node, int depth) {
    const Values& outputs = (step.outcome.replaced ? *step.outcome.replaced : node).outputs;
    const Values& results = step.outcome.values;
    for (size_t i = 0; i < std::min(outputs.size(), results.size()); ++i) {
      if (results[i] && !agree(results[i].type(), outputs[i].type())) return "it would change the result's type";
    }
    const std::vector<Node*> nodes = step.patch->nodes_for(results);
    const Values passing = passing_values(nodes, results, outputs);
    passing_.insert(passing.begin(), passing.end());
    std::optional<std::string> fault = fault_among(nodes, results, outputs, depth);
    for (const Value y : passing) passing_.erase(y);
    return fault;
  }

  std::optional<std::string> fault_among(const std::vector<Node*>& nodes, const Values& results, const Values& outputs,
                                         int depth) {
    for (const Node* made : nodes) {
      if (merges_away(*made, results, outputs) || is_passing_reshape(*made)) continue;
      if (std::optional<std::string> fault = fault_of(*made, depth + 1)) return fault;
      for (const Body& body : made->bodies) {
        for (const Node* inner : body.graph->nodes()) {
          if (std::optional<std::string> fault = fault_of(*inner, depth + 1)) return fault;
        }
      }
    }
    return std::nullopt;
  }

  std::optional<std::string> fault_of(const Node& node, int depth) {
    std::optional<std::string> fault = why_illegal(node);
    if (!fault) return std::nullopt;
    const int steps_left = longest_ - depth;
    if (steps_left <= 0) return fault;
    const std::string description = describe(node);
    if (std::ranges::find(open_, description) != open_.end()) return fault;
    const std::string key = describe_in_place(node, description);
    if (const auto known = hopeless_.find(key); known != hopeless_.end() && known->second >= steps_left) return fault;
    if (step_for(node, description, depth, nullptr)) return std::nullopt;
    if (calls_ <= kMostAttempts) hopeless_[key] = steps_left;
    return fault;
  }

  const Format& format_;
  const LegalizeOptions& options_;
  Strings open_;                                   // the chain so far, so that it does not go in circles
  std::unordered_map<std::string, int> hopeless_;  // the most steps within which no chain was found
  std::unordered_set<std::string> fruitless_;
  ValueSet passing_;
  int longest_ = kLongestChain;
  int calls_ = 0;
};

void add_layers(const Sources& more, Sources& layers) {
  for (const auto& layer : more) {
    if (std::find(layers.begin(), layers.end(), layer) == layers.end()) layers.push_back(layer);
  }
}

// The first search uses the target's whole legality check. Each further one asks for less, and the last only that the
// format can hold the node.
bool legalize_graph(Graph& graph, std::deque<Search>& searches, Legalized& legalized) {
  Search& for_target = searches.front();
  struct Waiting {
    Node* node;
    Strings ancestors;
  };
  std::deque<Waiting> waiting;
  for (Node* node : graph.nodes()) waiting.push_back({node});

  bool changed = false;
  std::vector<std::pair<const Node*, Problem>> blocked;
  std::vector<std::pair<const Node*, Problem>> rejected;
  while (!waiting.empty()) {
    auto [node, ancestors] = std::move(waiting.front());
    waiting.pop_front();
    if (node->erased) continue;
    const std::optional<std::string> why_illegal = for_target.why_illegal(*node);
    if (!why_illegal) continue;

    Problem problem = Problem::at(*node, *why_illegal);
    const bool may_go_on = std::ssize(ancestors) <= 2 * kLongestChain;
    bool is_held = false;
    std::optional<Step> step =
        may_go_on ? for_target.first_step(*node, *why_illegal, ancestors, problem.tried) : std::nullopt;
    for (size_t level = 1; !step && level < searches.size(); ++level) {
      const std::optional<std::string> fault = searches[level].why_illegal(*node);
      is_held = !fault;
      if (is_held) break;
      Problem lesser = Problem::at(*node, *fault);
      if (may_go_on) step = searches[level].first_step(*node, *fault, ancestors, lesser.tried);
      if (level + 1 == searches.size()) problem = std::move(lesser);
    }
    if (!step) {
      (is_held ? rejected : blocked).emplace_back(node, std::move(problem));
      continue;
    }

    AppliedRewrite& applied = legalized.rewrites.emplace_back(AppliedRewrite{step->rewrite, node->sources});
    ancestors.push_back(describe(*node));
    const std::vector<Node*> added = step->patch->apply(graph, *node, step->outcome);
    if (step->outcome.replaced && !added.empty()) add_layers(added.back()->sources, applied.layers);
    for (auto next = added.rbegin(); next != added.rend(); ++next) waiting.push_front({*next, ancestors});
    changed = true;
  }

  // A later rewrite of several nodes may have replaced one that had no legal form by itself.
  for (auto& [node, problem] : blocked) {
    if (!node->erased) legalized.blocked.push_back(std::move(problem));
  }
  for (auto& [node, problem] : rejected) {
    if (!node->erased) legalized.rejected.push_back(std::move(problem));
  }
  return changed;
}

}  // namespace

bool apply_rewrites(Graph& graph, const Format& format, const LegalizeOptions& options, Legalized& legalized) {
  const PatientFolding patience;
  LegalizeOptions format_only = options;
  format_only.lowering.why_illegal = nullptr;
  format_only.avoid = nullptr;
  LegalizeOptions fatal_only = format_only;
  fatal_only.lowering.why_illegal = options.why_fatal;
  std::deque<Search> searches;
  searches.emplace_back(format, options);
  if (options.why_fatal) searches.emplace_back(format, fatal_only);
  if (options.lowering.why_illegal || options.avoid) searches.emplace_back(format, format_only);

  bool changed = false;
  for_each_graph(graph, [&](Graph& each) { changed |= legalize_graph(each, searches, legalized); });
  if (changed) graph.prune();
  return changed;
}

}  // namespace opfit

#include "passes/text_ports.h"

#include <algorithm>
#include <tuple>

#include "ops/all.h"
#include "ops/block_quantized.h"
#include "passes/edit/real_port.h"
#include "passes/quantization_facts.h"

namespace opfit {
namespace {

constexpr int64_t kMostTokenTypes = 4;

// Weights whose rows are looked up.
struct Table {
  int64_t rows = 0;
  int64_t width = 0;

  auto operator<=>(const Table&) const = default;
};

// Where an input's values end up.
struct Uses {
  Table table;                 // the one with the most rows
  ValueSet rows;               // what is looked up in any table
  bool is_angle = false;       // of a sine or cosine
  bool is_counter = false;     // it indexes, or is compared with, something that is computed
  bool is_complement = false;  // 1 - x
  bool biases_softmax = false;
  bool comes_back_longer = false;  // as an output
  bool is_multiplied = false;      // as a matrix, or by something that is computed
};

// `found`, and all that is computed from it.
ValueSet with_descendants(const Graph& graph, ValueSet found) {
  for (const Node* node : graph.nodes()) {
    if (node->as<ShapeOf>()) continue;
    if (std::ranges::any_of(node->inputs, [&](Value x) { return found.contains(x); }))
      found.insert(node->outputs.begin(), node->outputs.end());
  }
  return found;
}

bool passes_values_on(const Node& node, size_t operand) {
  const Traits& traits = node.op.traits();
  if (traits.category == OpCategory::movement) return static_cast<int>(operand) < traits.data_inputs;
  return only_recodes(node) || node.as<Clip>() || (node.as<Select>() && operand > 0);
}

bool leads_to_softmax(Value x, int steps) {
  return steps > 0 && std::ranges::any_of(x.users(), [&](const Node* user) {
           if (user->as<Softmax>()) return true;
           return user->is_core() && !user->as<MatMul>() && !user->outputs.empty() &&
                  leads_to_softmax(user->output(), only_recodes(*user) ? steps : steps - 1);
         });
}

bool leads_to_output(Value x, int steps = 4) {
  return x.is_output() || (steps > 0 && std::ranges::any_of(x.users(), [&](const Node* user) {
                             return user->is_core() && passes_values_on(*user, 0) &&
                                    leads_to_output(user->output(), only_recodes(*user) ? steps : steps - 1);
                           }));
}

bool holds_probabilities(Value x) {
  while (x.producer() && (x.made_by<Reshape>() || only_recodes(*x.producer()))) x = x.producer()->input(0);
  return x.made_by<Softmax>() && !x.made_by<Softmax>()->log;
}

class Finder {
 public:
  explicit Finder(const Graph& graph) : graph_(graph), inputs_(graph.input_values()) {
    computed_ = with_descendants(graph, {inputs_.begin(), inputs_.end()});
  }

  std::optional<TextPorts> find() {
    if (std::ranges::none_of(inputs_, is_whole)) return std::nullopt;
    for (const Value input : inputs_) uses_.push_back(is_whole(input) ? uses_of(input) : Uses());
    if (!choose_tokens()) return std::nullopt;
    ports_.caches = find_caches(graph_);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const std::optional<InputRole> role = role_of(i);
      if (!role) return std::nullopt;
      ports_.roles.push_back(*role);
    }
    if (std::ranges::count(ports_.roles, InputRole::padding_mask) > 1) return std::nullopt;
    ports_.logits = logits_for(ports_.tokens);
    if (ports_.logits) {
      ports_.vocabulary = std::min(ports_.vocabulary, graph_.outputs()[*ports_.logits].value.dim(-1).value());
    }
    ports_.most_positions = most_positions();
    return ports_;
  }

 private:
  static bool is_whole(Value input) {
    return (is_integer(input.dtype()) && encoding_of_input(input).quantization.empty()) ||
           input.dtype() == DType::boolean;
  }

  std::optional<Table> table_of(const Node& node) const {
    if (const auto* op = node.as<BlockGather>()) return Table{op->weights.rows(), op->weights.columns()};
    const auto* gather = node.as<Gather>();
    if (!gather && !node.as<GatherND>()) return std::nullopt;
    const Value data = node.input(0);
    if (computed_.contains(data) || !data.type().is_static() || data.type().count() == 0) return std::nullopt;
    const int64_t rows = data.dim(gather ? gather->axis : 0).value();
    return Table{rows, data.type().count().value() / rows};
  }

  // Notes one use, and returns whether the node's result still stands for the input's values.
  bool note(const Node& node, size_t operand, Uses& uses) const {
    if (!node.is_core() || !node.bodies.empty()) return false;
    if (const std::optional<Table> table = table_of(node)) {
      uses.table = std::max(uses.table, *table);
      uses.rows.insert(node.output());
      return false;
    }
    uses.comes_back_longer |= node.as<Concat>() && leads_to_output(node.output());
    if (passes_values_on(node, operand)) return true;
    uses.is_counter |= node.op.traits().category == OpCategory::movement;  // as an index
    if (const auto* op = node.as<Unary>()) uses.is_angle |= op->fn == UnaryFn::sin || op->fn == UnaryFn::cos;
    const auto* op = node.as<Binary>();
    if ((!op && !node.as<MatMul>()) || operand > 1) return false;
    const Value other = node.input(1 - operand);
    const bool is_fixed = !computed_.contains(other);
    if (!op || op->fn == BinaryFn::mul) {
      uses.is_multiplied |= !op || !is_fixed;
      return is_fixed;
    }
    uses.is_counter |= is_comparison(op->fn) && other.type().count() != 1 && !other.is_constant();
    uses.is_complement |= op->fn == BinaryFn::sub && operand == 1 && is_fixed;
    uses.biases_softmax |= op->fn == BinaryFn::add && !is_fixed && leads_to_softmax(node.output(), 6);
    return is_fixed && (op->fn == BinaryFn::add || op->fn == BinaryFn::min || op->fn == BinaryFn::max ||
                        (op->fn == BinaryFn::div && operand == 0));
  }

  // Follows an input through the layers that only move or rescale its values.
  Uses uses_of(Value input) const {
    Uses uses;
    ValueSet seen{input};
    for (Values pending{input}; !pending.empty();) {
      const Value x = pending.back();
      pending.pop_back();
      for (const Node* user : x.users()) {
        for (size_t operand = 0; operand < user->inputs.size(); ++operand) {
          if (user->inputs[operand] == x && note(*user, operand, uses) && seen.insert(user->output()).second)
            pending.push_back(user->output());
        }
      }
    }
    return uses;
  }

  // A large table or its logits may be padded by a few rows.
  std::optional<size_t> logits_for(size_t input) const {
    const int64_t rows = uses_[input].table.rows;
    const int64_t slack = rows < 4096 ? 0 : rows / 50;
    const ValueSet from_tokens = with_descendants(graph_, {inputs_[input]});
    for (size_t i = 0; i < graph_.outputs().size(); ++i) {
      const Value x = graph_.outputs()[i].value;
      const bool is_real = x.is_float() || !encoding_of_output(x).quantization.empty();
      if (!is_real || x.rank() < 1 || x.rank() > 3 || !x.dim(-1).is_known() || !from_tokens.contains(x)) continue;
      const bool is_cache = std::ranges::count(ports_.caches, i, &Cache::output) > 0;
      if (std::abs(x.dim(-1).value() - rows) <= slack && !is_cache && !holds_probabilities(x)) return i;
    }
    return std::nullopt;
  }

  // The tokens' table is wider than one of rotary angles. Of equally wide ones it is that of the logits, unless
  // another is far longer.
  bool choose_tokens() {
    constexpr int64_t kFarLonger = 8;
    std::tuple<int64_t, int64_t> best;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Table table = uses_[i].table;
      if (table.rows <= kMostTokenTypes || inputs_[i].rank() < 1 || inputs_[i].rank() > 2) continue;
      const std::tuple score(table.width, table.rows * (logits_for(i) ? kFarLonger : 1));
      if (score <= best) continue;
      best = score;
      ports_.tokens = i;
      ports_.vocabulary = table.rows;
    }
    return ports_.vocabulary > 0;
  }

  std::optional<InputRole> role_of(size_t i) const {
    if (i == ports_.tokens) return InputRole::tokens;
    for (const Cache& cache : ports_.caches) {
      if (cache.input == i) return InputRole::cache;
      if (cache.slots == i) return InputRole::positions;
      if (cache.order == i) return InputRole::zeros;
    }
    const Value x = inputs_[i];
    const bool is_like_tokens = x.rank() == inputs_[ports_.tokens].rank();
    if (!is_whole(x)) {
      const Uses uses = uses_of(x);
      if (uses.comes_back_longer) return std::nullopt;  // a cache, but not one that can be fed back as it is
      if (is_like_tokens && uses.is_complement) return InputRole::padding_mask;
      const bool is_mask = x.rank() >= 2 && uses.biases_softmax && !uses.is_multiplied;
      return is_mask ? InputRole::additive_mask : InputRole::context;
    }
    const Uses& uses = uses_[i];
    if (uses.is_angle || uses.table.rows > kMostTokenTypes) return InputRole::positions;
    if (uses.table.rows > 0) return InputRole::zeros;
    if (is_like_tokens && !uses.is_counter) return InputRole::padding_mask;
    return x.is_used() ? std::nullopt : std::optional(InputRole::zeros);
  }

  // A table of positions is as wide as that of the tokens, or is indexed by what the positions or the mask give.
  std::optional<int64_t> most_positions() const {
    ValueSet counters;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (ports_.roles[i] == InputRole::positions || ports_.roles[i] == InputRole::padding_mask)
        counters.insert(inputs_[i]);
    }
    counters = with_descendants(graph_, counters);
    const Table words = uses_[ports_.tokens].table;
    const ValueSet activations = with_descendants(graph_, uses_[ports_.tokens].rows);  // which may choose an expert
    std::optional<int64_t> most;
    for (const Node* node : graph_.nodes()) {
      Table table;
      if (node->outputs.empty() || activations.contains(node->outputs[0])) continue;
      if (const std::optional<Table> gathered = table_of(*node)) {
        if (gathered->width == words.width || counters.contains(node->inputs.back())) table = *gathered;
      } else if (node->as<Slice>() && node->input(0).is_constant() && !node->output().type().is_static()) {
        const Value data = node->input(0);
        if (data.rank() >= 2 && data.dim(-1) == words.width) table = {data.dim(-2).value(), words.width};
      }
      if (table.rows > kMostTokenTypes) most = std::min(most.value_or(table.rows), table.rows);
    }
    return most;
  }

  const Graph& graph_;
  Values inputs_;
  ValueSet computed_;  // from the inputs' values
  std::vector<Uses> uses_;
  TextPorts ports_;
};

}  // namespace

std::optional<TextPorts> find_text_ports(const Graph& graph) try {
  return Finder(graph).find();
} catch (const Refusal&) {  // a layer that was not imported left a type unknown
  return std::nullopt;
}

}  // namespace opfit

#include "ops/shared_weights.h"

#include <algorithm>
#include <map>

#include "support/flat_map.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr const char* kShared = "#shared";               // of a value
constexpr const char* kSharedCounts = "#shared_counts";  // of a model

struct Weights {
  int64_t count = 0;
  int uses = 0;
  Values holders;
};

// Counts the layers that use each of the large constants, directly or through nodes that read only constants.
class UseCounter {
 public:
  void count(const Graph& graph) {
    for (const Node* node : graph.nodes()) {
      for (const Value x : node->inputs) {
        if (x && x.is_constant()) origins_.try_emplace(x, weights_of(x.constant(), x));
      }
      visit(*node);
      for (const Body& body : node->bodies) count(*body.graph);
    }
  }

  const std::map<const void*, Weights>& all() const { return all_; }

 private:
  // Weights are identified by address, since a file may give two tensors the same bytes. Null for a small tensor.
  Weights* weights_of(const Tensor& tensor, Value holder) {
    if (tensor.count() < kFewestSharedWeights) return nullptr;
    Weights& weights = all_[tensor.is_pending() ? static_cast<const void*>(&holder.data()) : tensor.bytes().data()];
    weights.count = tensor.count();
    if (!origins_.contains(holder)) weights.holders.push_back(holder);
    return &weights;
  }

  void visit(const Node& node) {
    const bool is_constant =
        node.bodies.empty() && std::ranges::all_of(node.inputs, [&](Value x) { return !x || origins_.contains(x); });
    if (!is_constant) {
      for (const Value x : node.inputs) {
        Weights* const* origin = origins_.find(x);
        // A subgraph may use its argument any number of times.
        if (origin && *origin) (*origin)->uses += node.bodies.empty() ? 1 : 2;
      }
      return;
    }
    Weights* largest = nullptr;
    for (const Value x : node.inputs) {
      Weights* weights = x ? origins_.at(x) : nullptr;
      if (weights && (!largest || weights->count > largest->count)) largest = weights;
    }
    for (const Attribute& attribute : node.attributes) {  // ONNX's Constant
      const auto* tensor = std::get_if<Tensor>(&attribute.value);
      if (tensor && node.inputs.empty() && node.outputs.size() == 1) largest = weights_of(*tensor, node.output());
    }
    const bool reads_only_sizes = lowercase(node.op_name()).starts_with("shape");
    for (const Value x : node.outputs) origins_[x] = reads_only_sizes ? nullptr : largest;
  }

  std::map<const void*, Weights> all_;
  FlatMap<Value, Weights*, ValueHash> origins_;  // for each value that is made of constants alone
};

}  // namespace

void mark_shared_weights(Model& model) {
  UseCounter counter;
  counter.count(model.graph);
  for (const Body& entry_graph : model.entry_points) counter.count(*entry_graph.graph);
  Ints counts = shared_weight_counts(model);
  for (const auto& [place, weights] : counter.all()) {
    if (weights.uses < 2) continue;
    counts.push_back(weights.count);
    for (const Value holder : weights.holders) holder.data().extras.set({kShared, 1});
  }
  std::ranges::sort(counts);
  counts.erase(std::unique(counts.begin(), counts.end()), counts.end());
  model.extras.set({kSharedCounts, counts});
}

bool is_shared(Value weights) { return weights.data().extras.has(kShared); }

void inherit_sharing(Value original, Value copy) {
  if (is_shared(original) && copy.is_constant() && copy.type().count() == original.type().count()) {
    copy.data().extras.set({kShared, 1});
  }
}

Ints shared_weight_counts(const Model& model) { return model.extras.integers(kSharedCounts, {}); }

}  // namespace opfit

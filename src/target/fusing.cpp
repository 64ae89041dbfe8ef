#include "target/fusing.h"

#include <algorithm>
#include <unordered_set>

namespace opfit {
namespace {

using Chain = std::vector<const Node*>;

bool meets(const std::vector<Limit>& limits, const Node& node) {
  return std::ranges::all_of(limits, [&](const Limit& limit) { return breaches(limit, node).empty(); });
}

// A limit with another effect does not stop the compiler from fusing.
bool is_refused(const std::vector<Limit>& limits, const Node& node) {
  return std::ranges::any_of(limits, [&](const Limit& limit) {
    return std::ranges::any_of(breaches(limit, node),
                               [](const Breach& breach) { return breach.evidence->effect == Effect::refused; });
  });
}

bool contains(const Chain& chain, const Node* node) { return std::ranges::find(chain, node) != chain.end(); }

// The last layer, with the inputs that the chain takes from outside.
Node as_one_layer(const Chain& chain) {
  Node fused = *chain.back();
  fused.inputs.clear();
  for (const Node* layer : chain) {
    for (const Value x : layer->inputs) {
      if (x && !contains(chain, x.producer())) fused.inputs.push_back(x);
    }
  }
  return fused;
}

class Matcher {
 public:
  // Values inside a patch do not know their users.
  Matcher(const Profile& profile, const std::vector<Node*>& nodes) : profile_(profile) {
    for (const Node* node : nodes) {
      for (const Value x : node->inputs) {
        if (x && x.producer()) readers_[x.producer()].push_back(node);
      }
    }
  }

  // The chain that starts at `first`; empty if there is none.
  Chain take(const Fusion& fusion, const Node* first) {
    Chain chain;
    if (!extend(fusion, first, chain)) return {};
    taken_.insert(chain.begin(), chain.end());
    return chain;
  }

 private:
  bool extend(const Fusion& fusion, const Node* next, Chain& chain) {
    const auto& step = fusion.steps[chain.size()];
    const auto limits = step.find(next->type);
    if (limits == step.end() || taken_.contains(next) || is_refused(limits->second, *next)) return false;
    chain.push_back(next);
    const bool is_found =
        chain.size() == fusion.steps.size()
            ? is_closed(chain) && meets(profile_.every_op, as_one_layer(chain))
            : std::ranges::any_of(readers_[next], [&](const Node* reader) { return extend(fusion, reader, chain); });
    if (!is_found) chain.pop_back();
    return is_found;
  }

  // Whether only the last layer's results are needed outside the chain.
  bool is_closed(const Chain& chain) {
    return std::all_of(chain.begin(), chain.end() - 1, [&](const Node* layer) {
      return std::ranges::none_of(layer->outputs, [](Value y) { return y && y.is_output(); }) &&
             std::ranges::all_of(readers_[layer], [&](const Node* reader) { return contains(chain, reader); });
    });
  }

  const Profile& profile_;
  std::unordered_map<const Node*, Chain> readers_;
  std::unordered_set<const Node*> taken_;
};

}  // namespace

std::vector<FusedChain> fused_chains(const Profile& profile, const std::vector<Node*>& nodes) {
  if (profile.fusions.empty()) return {};
  Matcher matcher(profile, nodes);
  std::vector<FusedChain> chains;
  for (const Fusion& fusion : profile.fusions) {
    for (const Node* node : nodes) {
      if (Chain layers = matcher.take(fusion, node); !layers.empty()) chains.push_back({&fusion, std::move(layers)});
    }
  }
  return chains;
}

}  // namespace opfit

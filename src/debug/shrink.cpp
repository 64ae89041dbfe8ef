#include "debug/shrink.h"

#include <algorithm>

#include "debug/randomize_weights.h"

namespace opfit {
namespace {

class Shrinker {
 public:
  Shrinker(const GraphIndex& model, const std::vector<ModelOnRuntime>& sources,
           const std::function<bool(const Subgraph&)>& shows_fault)
      : model_(model), sources_(sources), shows_fault_(shows_fault) {}

  // Later layers go first, so that of several faults the earliest stays.
  std::optional<Shrunk> run() {
    if (!keep_only(model_.layers_for(model_.graph().output_values(), {}))) return std::nullopt;
    for (int64_t run = std::ssize(best_.layers); best_.layers.size() > 1;) {
      run = (std::min<int64_t>(run, std::ssize(best_.layers)) + 1) / 2;
      bool shrank = false;
      for (int64_t end = std::ssize(best_.layers); end > 0; end -= run) {
        Layers fewer = best_.layers;
        end = std::min<int64_t>(end, std::ssize(fewer));
        fewer.erase(fewer.begin() + std::max<int64_t>(end - run, 0), fewer.begin() + end);
        shrank |= keep_only(fewer);
      }
      if (run == 1 && !shrank) break;
    }
    return std::move(best_);
  }

 private:
  // Inner tensors stay hidden, so that the runtime may fuse the layers as before.
  bool keep_only(const Layers& kept) {
    const std::unordered_set<const Node*> is_kept(kept.begin(), kept.end());
    Values outputs;
    Values entering;
    for (const Node* layer : kept) {
      for (const Value x : layer->inputs) {
        if (x && x.producer() && !is_kept.contains(x.producer())) entering.push_back(x);
      }
      for (const Value x : layer->outputs) {
        const bool is_read = std::ranges::any_of(x.users(), [&](const Node* user) { return is_kept.contains(user); });
        if (x.is_output() || (x.is_used() && !is_read && model_.varies(x))) outputs.push_back(x);
      }
    }
    if (outputs.empty()) return false;
    const ValueSet given(entering.begin(), entering.end());
    Layers layers = model_.layers_for(outputs, given);
    if (!best_.layers.empty() && layers.size() >= best_.layers.size()) return false;
    std::optional<Feed> feed = values_of(model_.given_inputs(outputs, given));
    if (!feed) return false;
    Subgraph subgraph = model_.subgraph(outputs, *feed);
    if (!shows_fault_(subgraph)) return false;
    best_ = {std::move(subgraph), std::move(layers)};
    feed_ = std::move(*feed);
    return true;
  }

  std::optional<Feed> values_of(const Values& tensors) const {
    Feed feed;
    Values missing;
    for (const Value x : tensors) {
      if (model_.type(x).dtype == DType::opaque) return std::nullopt;
      if (feed_.contains(x)) feed[x] = feed_.at(x);
      if (!feed_.contains(x)) missing.push_back(x);
    }
    for (const ModelOnRuntime& source : sources_) {
      try {
        feed.merge(source.compute(missing, feed_));
        return feed;
      } catch (const Refusal&) {  // the next may know the op
      }
    }
    for (const Value x : missing) {
      const Type type = model_.type(x);
      if (!model_.varies(x) || !type.is_static() || !is_computable(type.dtype)) return std::nullopt;
      feed[x] = noise_of(type);
    }
    return feed;
  }

  const GraphIndex& model_;
  const std::vector<ModelOnRuntime>& sources_;
  const std::function<bool(const Subgraph&)>& shows_fault_;
  Shrunk best_;
  Feed feed_;
};

}  // namespace

std::optional<Shrunk> shrink(const GraphIndex& model, const std::vector<ModelOnRuntime>& sources,
                             const std::function<bool(const Subgraph&)>& shows_fault) {
  return Shrinker(model, sources, shows_fault).run();
}

}  // namespace opfit

#include "verify/layers/pairing.h"

#include <algorithm>
#include <map>

#include "passes/edit/names.h"

namespace opfit {
namespace {

constexpr size_t kLikeliestTried = 6;
constexpr size_t kMostGuessed = 200;  // tensors of each model, past those that agree
constexpr double kRecognizable = 0.3;

std::optional<Counterparts> by_place(const GraphIndex& reference, const GraphIndex& tested, const IoMap& io_map) {
  if (reference.format() != tested.format() || reference.layers().size() != tested.layers().size()) return {};
  Counterparts twins;
  for (size_t i = 0; i < io_map.inputs.size(); ++i) {
    if (!io_map.inputs[i].is_plain()) return {};
    twins[tested.graph().inputs().at(io_map.inputs[i].index).value] = {reference.graph().inputs().at(i).value};
  }
  for (size_t i = 0; i < tested.layers().size(); ++i) {
    const Node& ours = *tested.layers()[i];
    const Node& theirs = *reference.layers()[i];
    const auto are_twins = [&](Value a, Value b) {
      return tested.varies(a) ? twins.contains(a) && twins[a].reference == b : !reference.varies(b);
    };
    if (ours.type != theirs.type || ours.outputs.size() != theirs.outputs.size() ||
        !std::ranges::equal(ours.inputs, theirs.inputs, are_twins)) {
      return {};
    }
    for (size_t k = 0; k < ours.outputs.size(); ++k) twins[ours.outputs[k]] = {theirs.outputs[k]};
  }
  Counterparts pairs;
  for (const Value x : tested.tensors()) pairs[x] = twins.at(x);
  return pairs;
}

// One model's tensors, as far as they could be fetched.
struct TensorSummaries {
  explicit TensorSummaries(const ModelOnRuntime& summarized) : runnable(summarized) {}

  void draw(const std::function<void(Value, const Tensor&)>& also) {
    for (const Values& batch : batches(runnable.model, runnable.model.tensors(), runnable.model.batch_bytes())) {
      in_parts_that_run(batch, [&](const Values& part) {
        const Feed tensors = runnable.compute(part);
        for (const Value x : part) {
          const Tensor real = tensors.at(x).real();
          if (TensorSummary summary(real); !summary.is_uniform()) {  // which would match anything
            of.emplace(x, std::move(summary));
            also(x, real);
          }
        }
      });
    }
  }

  void settle(Value x) {
    settled.merge(runnable.model.upstream(x, settled));
    settled.insert(x);
  }

  // Converters fuse and split the light layers, but keep the number of those that apply weights.
  void count_depths() {
    for (const Node* layer : runnable.model.layers()) {
      int deepest = 0;
      for (const Value x : layer->inputs) deepest = std::max(deepest, depths[x]);
      for (const Value x : layer->outputs) {
        if (settled.contains(x) || !runnable.model.varies(x)) continue;
        depths[x] = deepest + (has_weights_to_apply(*layer) ? 1 : 0);
        if (of.contains(x) && depths[x] <= 2 && nearest.size() < kMostGuessed) nearest.push_back(x);
      }
    }
  }

  const ModelOnRuntime& runnable;
  ValueMap<TensorSummary> of;
  ValueSet settled;  // at or before a tensor that agrees
  ValueMap<int> depths;
  Values nearest;
};

struct Candidate {
  Value reference;
  Value tested;
  Relayout layout;
  double error = 0;  // of the samples
  double cost = 0;
};

class Matcher {
 public:
  Matcher(const ModelOnRuntime& reference, const ModelOnRuntime& tested, const Provenance& provenance)
      : reference_(reference), tested_(tested), provenance_(provenance) {
    reference_.draw([&](Value x, const Tensor& real) { by_count_[real.count()].push_back(x); });
    tested_.draw([&](Value x, const Tensor& real) { propose(x, real); });
  }

  Counterparts match(double limit) {
    std::vector<Candidate> agreeing = candidates_;
    std::erase_if(agreeing, [&](const Candidate& each) { return each.cost > limit; });
    for (const Candidate& each : mutually_best(agreeing)) {
      accept(each);
      reference_.settle(each.reference);
      tested_.settle(each.tested);
    }
    for (const Candidate& each : mutually_best(guesses())) accept(each);
    return std::move(pairs_);
  }

 private:
  bool share_name(Value theirs, Value ours) const {
    if (theirs.name().empty() || ours.name().empty()) return false;
    const bool follows_layer_name = ours.name().ends_with(";" + theirs.name());  // as in TFLite
    return theirs.name() == ours.name() || follows_layer_name || has_further_name(ours.data().extras, theirs.name()) ||
           has_further_name(theirs.data().extras, ours.name());
  }

  bool share_layer(Value theirs, Value ours) const {
    const std::string& name = theirs.producer()->sources.at(0)->name;
    const size_t place = tested_.runnable.model.place(ours.producer());
    if (place < provenance_.size()) return std::ranges::count(provenance_[place], name) > 0;
    return name == ours.producer()->name;
  }

  void propose(Value x, const Tensor& real) {
    std::vector<std::pair<double, Value>> ranked;
    for (const Value other : by_count_[real.count()]) {
      ranked.emplace_back(statistics_gap(reference_.of.at(other), tested_.of.at(x)), other);
    }
    std::ranges::stable_sort(ranked, {}, &std::pair<double, Value>::first);
    for (size_t i = 0; i < ranked.size(); ++i) {
      const auto& [gap, other] = ranked[i];
      if (i >= kLikeliestTried && !share_name(other, x) && !share_layer(other, x)) continue;
      const auto [layout, error] = best_layout(reference_.of.at(other), real);
      consider({other, x, layout, error, error + gap}, candidates_);
    }
  }

  // In some layout even a wrong Transpose agrees with its own input, so such layers count only as they stand.
  void consider(Candidate candidate, std::vector<Candidate>& list) const {
    const bool is_as_it_stands =
        candidate.layout.perm.is_identity() && reference_.of.at(candidate.reference).shape == candidate.layout.shape;
    if (is_as_it_stands || !only_rearranges(*candidate.tested.producer())) list.push_back(std::move(candidate));
  }

  std::vector<Candidate> guesses() {
    reference_.count_depths();
    tested_.count_depths();
    std::vector<Candidate> list = candidates_;
    for (const Value x : tested_.nearest) {
      for (const Value other : reference_.nearest) {
        const TensorSummary& ours = tested_.of.at(x);
        const TensorSummary& theirs = reference_.of.at(other);
        if (ours.count != theirs.count || tested_.depths[x] != reference_.depths[other]) continue;
        consider({other, x, possible_layouts(theirs.shape, ours.shape).front(), 1, 1 + statistics_gap(theirs, ours)},
                 list);
      }
    }
    std::erase_if(list, [&](const Candidate& each) {
      if (tested_.settled.contains(each.tested) || reference_.settled.contains(each.reference)) return true;
      return each.error > kRecognizable && !share_name(each.reference, each.tested) &&
             tested_.depths[each.tested] != reference_.depths[each.reference];
    });
    for (Candidate& each : list) {
      each.cost -= std::max(each.error - 1, 0.0);  // errors above 1 are all equally bad
      if (share_name(each.reference, each.tested)) each.cost *= 0.25;
      if (share_layer(each.reference, each.tested)) each.cost *= 0.8;
    }
    return list;
  }

  // Ties count, since copies of a tensor are equally good.
  static std::vector<Candidate> mutually_best(std::vector<Candidate> list) {
    std::ranges::stable_sort(list, {}, &Candidate::cost);
    ValueMap<double> least;
    for (const Candidate& each : list) {
      least.emplace(each.reference, each.cost);
      least.emplace(each.tested, each.cost);
    }
    std::erase_if(list, [&](const Candidate& each) {
      return each.cost > 1.001 * std::min(least[each.reference], least[each.tested]) + 1e-7;
    });
    return list;
  }

  void accept(const Candidate& each) {
    if (pairs_.contains(each.tested) && !share_name(each.reference, each.tested)) return;
    pairs_[each.tested] = {each.reference, std::nullopt, each.layout};
  }

  TensorSummaries reference_;
  TensorSummaries tested_;
  const Provenance& provenance_;
  std::map<int64_t, Values> by_count_;
  std::vector<Candidate> candidates_;
  Counterparts pairs_;
};

}  // namespace

Tensor Counterpart::in_tested_layout(const Tensor& tensor) const {
  if (perm && perm->rank() == tensor.rank()) return tensor.transposed(*perm);
  return layout ? layout->apply(tensor) : tensor;
}

Counterparts find_counterparts(const ModelOnRuntime& reference, const ModelOnRuntime& tested, const IoMap& io_map,
                               const Provenance& provenance, double limit) {
  if (&reference.model == &tested.model) {
    Counterparts same;
    for (const Value x : tested.model.tensors()) same[x] = {x};
    return same;
  }
  std::optional<Counterparts> pairs = by_place(reference.model, tested.model, io_map);
  if (!pairs) pairs = Matcher(reference, tested, provenance).match(limit);
  for (size_t i = 0; i < io_map.outputs.size(); ++i) {
    const Value x = tested.model.graph().outputs().at(io_map.outputs[i].index).value;
    if (x.producer() && io_map.outputs[i].pieces.empty() && io_map.outputs[i].factors.empty())
      (*pairs)[x] = {reference.model.graph().outputs().at(i).value, io_map.outputs[i].perm};
  }
  return std::move(*pairs);
}

}  // namespace opfit

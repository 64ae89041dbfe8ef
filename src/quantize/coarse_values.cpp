#include "quantize/coarse_values.h"

#include <algorithm>
#include <map>
#include <set>

#include "quantize/calibrate.h"
#include "quantize/wide_forms.h"

namespace opfit {
namespace {

constexpr float kUnusual = 3;  // times the median spread of its kind
constexpr size_t kMostUnusual = 12;
constexpr size_t kMostKinds = 20;

struct Site {
  Value value;
  std::vector<const Node*> layers;  // the layer that computes it is the first, and one that reads it the last
  float spread = 0;                 // its largest magnitude over its median one
};

float spread_of(const Statistics& seen) {
  std::vector<Histogram::Bin> bins = seen.histogram.filled_bins();
  std::ranges::sort(bins, {}, [](const Histogram::Bin& bin) { return std::abs(bin.value); });
  double below = 0;
  for (const Histogram::Bin& bin : bins) below += bin.count / 2;
  for (const Histogram::Bin& bin : bins) {
    below -= bin.count;
    if (below <= 0) return std::abs(bins.back().value / bin.value);
  }
  return 0;
}

void add_readers(Value x, const Plan& plan, std::vector<const Node*>& layers) {
  for (const Node* user : x.users()) {
    if (!plan.widths.contains(user) || std::ranges::count(layers, user) > 0) continue;
    layers.push_back(user);
    if (!passes_values(*user)) continue;
    for (const Value output : user->outputs) add_readers(output, plan, layers);
  }
}

std::optional<Site> site_of(const Node& node, const Plan& plan, const Observations& seen, const Scheme& scheme) {
  if (!plan.widths.contains(&node) || passes_values(node) || node.outputs.size() != 1) return std::nullopt;
  if (!plan.rounded.contains(node.output())) return std::nullopt;
  Site site{node.output(), {&node}, spread_of(seen.at(node.output()))};
  const Node* before = node.input(0).producer();
  if (before && plan.widths.contains(before) && fused_clip(*before) == &node) site.layers = {before, &node};
  add_readers(site.value, plan, site.layers);
  const auto is_narrow = [&](const Node* layer) { return plan.width(layer) == Width::int8; };
  const auto must_stay = [&](const Node* layer) {
    return is_narrow(layer) && scheme.lacks_int16 && !has_reflected_form(*layer) && scheme.lacks_int16(*layer);
  };
  const bool can_widen = std::ranges::any_of(site.layers, is_narrow) && std::ranges::none_of(site.layers, must_stay);
  return can_widen ? std::optional(site) : std::nullopt;
}

// Tells the layers of a block apart, but not the same layers of different blocks.
std::string role_of(const Node& n) {
  if (n.as<Unary>()) return to_string(n.as<Unary>()->fn);
  if (!is_product(n) || !is_weights(n.input(1))) return std::string(n.op_name());
  const int64_t growth = n.output().dim(-1).low() - n.input(0).dim(-1).low();
  return growth == 0 ? "keeping" : growth > 0 ? "expanding" : "reducing";
}

CoarseGroup group_of(std::span<const Site> sites, const Plan& plan) {
  CoarseGroup group;
  for (const Site& site : sites) {
    group.rounding.rounded.insert(site.value);
    const Node* maker = site.value.producer();
    if (maker->as<Softmax>()) group.rounding.widths[maker] = Width::int8;  // which gives it its fixed encoding
    for (const Node* layer : site.layers) {
      if (plan.width(layer) != Width::int8) continue;
      group.layers.push_back(layer);
    }
  }
  return group;
}

// Multiply-adds, or for other layers the elements of the result. A dynamic size counts as 1.
double work_of(const Node& n) {
  const auto count = [](Value x) { return static_cast<double>(std::max<int64_t>(x.type().count().low(), 1)); };
  if (!is_product(n)) return count(n.output());
  if (const auto* op = n.as<MatMul>()) {
    return count(n.output()) * static_cast<double>(n.input(0).dim(op->transpose_a ? -2 : -1).low());
  }
  return count(n.as<Conv>() ? n.output() : n.input(0)) * count(n.input(1)) /
         static_cast<double>(n.input(1).dim(0).low());
}

template <class Layers>
double total_work(const Layers& layers) {
  double sum = 0;
  for (const Node* layer : layers) sum += layer->outputs.empty() ? 0 : work_of(*layer);
  return sum;
}

}  // namespace

std::vector<CoarseGroup> coarse_groups(const Graph& graph, const Plan& plan, const Observations& seen,
                                       const Scheme& scheme) {
  std::map<std::string, std::vector<Site>> kinds;
  for (const Node* node : graph.nodes()) {
    if (std::optional<Site> site = site_of(*node, plan, seen, scheme)) {
      kinds[role_of(*site->layers.front()) + " " + role_of(*site->layers.back())].push_back(std::move(*site));
    }
  }

  std::vector<Site> unusual;
  std::vector<std::vector<Site>> sets;
  for (auto& [kind, sites] : kinds) {
    std::ranges::stable_sort(sites, {}, &Site::spread);
    const float limit = kUnusual * sites[(sites.size() - 1) / 2].spread;
    for (; sites.back().spread > limit && !sites.back().value.made_by<Softmax>(); sites.pop_back()) {
      unusual.push_back(sites.back());
    }
    sets.push_back(std::move(sites));
  }
  // Each group costs a measurement, so those that are least likely to matter are merged.
  std::ranges::stable_sort(sets, std::greater{}, [](const std::vector<Site>& sites) { return sites.back().spread; });
  for (; sets.size() > kMostKinds; sets.pop_back()) {
    sets[kMostKinds - 1].insert(sets[kMostKinds - 1].end(), sets.back().begin(), sets.back().end());
  }
  std::ranges::stable_sort(unusual, std::greater{}, &Site::spread);
  for (size_t i = 0; i < unusual.size(); ++i) {
    if (i < kMostUnusual) sets.emplace_back();
    sets.back().push_back(unusual[i]);
  }

  std::vector<CoarseGroup> groups;
  groups.reserve(sets.size());
  for (const std::vector<Site>& sites : sets) groups.push_back(group_of(sites, plan));
  return groups;
}

std::vector<const Node*> layers_to_widen(const Graph& graph, std::vector<CoarseGroup> groups, double goal) {
  std::ranges::stable_sort(groups, std::greater{},
                           [](const CoarseGroup& group) { return group.error / total_work(group.layers); });
  double left = 0;
  for (const CoarseGroup& group : groups) left += group.error;

  const std::vector<Node*> nodes = graph.nodes();
  const double most_work = total_work(nodes) / 2;
  std::set<const Node*> chosen;
  for (const CoarseGroup& group : groups) {
    if (left <= goal) break;
    left -= group.error;
    std::set<const Node*> more = chosen;
    more.insert(group.layers.begin(), group.layers.end());
    if (total_work(more) <= most_work) chosen = std::move(more);
  }
  std::vector<const Node*> layers(nodes.begin(), nodes.end());
  std::erase_if(layers, [&](const Node* node) { return !chosen.contains(node); });
  return layers;
}

}  // namespace opfit

#include "target/placement.h"

#include <algorithm>
#include <unordered_set>

#include "target/compiler_view.h"
#include "target/fusing.h"

namespace opfit {
namespace {

Finding worded(const Profile& profile, const Breach& breach) {
  Strings parts;
  if (!breach.found.empty()) parts.push_back(breach.found);
  const Evidence& evidence = *breach.evidence;
  if (evidence.effect == Effect::wrong) {
    parts.push_back(fmt::format("{} accepts this and computes it wrongly", profile.name));
  } else if (!breach.allowed.empty()) {
    parts.push_back(fmt::format("{} allows {}", profile.name, breach.allowed));
  } else if (evidence.note.empty()) {
    parts.push_back(fmt::format("{} does not allow that", profile.name));
  }
  if (!evidence.note.empty()) parts.push_back(evidence.note);
  return {join(parts, "; "), evidence};
}

// "input is quantized" and "output is quantized", where the same is asked of both, make one sentence.
std::vector<Breach> merged(const std::vector<Breach>& breaches) {
  struct Sentence {
    Breach breach;
    std::string predicate;
    Strings owners;
  };
  constexpr std::string_view kIs = " is ";
  std::vector<Sentence> sentences;
  for (const Breach& breach : breaches) {
    const size_t verb = breach.found.find(kIs);
    const std::string predicate = verb == std::string::npos ? "" : breach.found.substr(verb + kIs.size());
    auto same = std::ranges::find_if(sentences, [&](const Sentence& each) {
      return !predicate.empty() && each.predicate == predicate && each.breach.allowed == breach.allowed &&
             each.breach.evidence == breach.evidence;
    });
    Sentence& sentence = same == sentences.end() ? sentences.emplace_back(Sentence{breach, predicate}) : *same;
    const std::string owner = breach.found.substr(0, verb);
    if (std::ranges::count(sentence.owners, owner) > 0) continue;
    if (!sentence.owners.empty())
      sentence.breach.found = fmt::format("{} and {} are {}", join(sentence.owners, ", "), owner, predicate);
    sentence.owners.push_back(owner);
  }
  std::vector<Breach> result;
  for (Sentence& sentence : sentences) result.push_back(std::move(sentence.breach));
  return result;
}

void add_own_findings(const Profile& profile, const Node& node, std::vector<Finding>& found) {
  const auto add = [&](Finding finding) {
    const auto is_same = [&](const Finding& other) { return other.reason == finding.reason; };
    if (std::none_of(found.begin(), found.end(), is_same)) found.push_back(std::move(finding));
  };
  const auto check = [&](const std::vector<Limit>& limits) {
    for (const Limit& limit : limits) {
      for (const Breach& breach : merged(breaches(limit, node))) add(worded(profile, breach));
    }
  };
  const auto entry = profile.ops.find(node.type);
  if (entry == profile.ops.end() && !profile.takes_other_ops) {
    add({fmt::format("{} has no {}", profile.name, node.type), profile.evidence});
  }
  if (entry != profile.ops.end()) check(entry->second);
  check(profile.every_op);
  if (profile.opset > 0 && node.domain.empty() && node.version > profile.opset) {
    add({fmt::format("the file has opset {}; {} allows at most {}", node.version, profile.name, profile.opset),
         profile.evidence});
  }
}

// The findings of the layers that the compiler folds or fuses. The limits of their ops do not apply to them.
std::unordered_map<const Node*, std::vector<Finding>> findings_of_absorbed(const Profile& profile, const Graph& graph) {
  std::unordered_map<const Node*, std::vector<Finding>> absorbed;
  for (const auto& [fusion, layers] : fused_chains(profile, graph.nodes())) {
    for (size_t i = 0; i < layers.size(); ++i) {
      std::vector<Finding>& found = absorbed[layers[i]];
      for (const Limit& limit : fusion->steps[i].at(layers[i]->type)) {
        for (const Breach& breach : breaches(limit, *layers[i])) found.push_back(worded(profile, breach));
      }
    }
  }
  for (const Node* layer : folded_layers(profile.folding, graph)) absorbed.try_emplace(layer);
  return absorbed;
}

// The accelerator runs one connected part of the graph. A refused layer that depends only on CPU layers runs before
// that part. Any other refused layer moves everything that depends on it to the CPU.
void keep_one_segment(std::vector<PlacedLayer>& layers) {
  std::unordered_set<const Node*> before;
  std::unordered_set<const Node*> after;
  for (PlacedLayer& layer : layers) {
    bool follows_target = false;
    bool follows_end = false;
    for (const Value input : layer.node->inputs) {
      const Node* producer = input ? input.producer() : nullptr;
      follows_target = follows_target || (producer && !before.contains(producer));
      follows_end = follows_end || after.contains(producer);
    }
    if (follows_end) layer.place = Place::downstream;
    if (layer.place != Place::target) (follows_target ? after : before).insert(layer.node);
  }
}

}  // namespace

std::vector<Finding> findings(const Profile& profile, const Node& node) {
  std::vector<Finding> found;
  add_own_findings(profile, node, found);
  for (const Body& body : node.bodies) {
    for_each_node(*body.graph, [&](const Node& inner) {
      if (!inner.is_core()) add_own_findings(profile, inner, found);
    });
  }
  return found;
}

std::optional<std::string> why_illegal(const Profile& profile, const Node& node) {
  Strings reasons;
  for (const Finding& finding : findings(profile, node)) reasons.push_back(finding.reason);
  return reasons.empty() ? std::nullopt : std::optional(join(reasons, ". "));
}

std::optional<std::string> why_illegal_once_quantized(const Profile& profile, const Node& node) {
  Node quantized = node;
  std::list<ValueData> values;
  for (Values* operands : {&quantized.inputs, &quantized.outputs}) {
    for (Value& value : *operands) {
      if (!value || value.dtype() != DType::float32) continue;
      const bool is_bias =
          operands == &quantized.inputs && value.is_constant() && value.rank() == 1 && &value - operands->data() >= 2;
      const Encoding stored{is_bias ? DType::int32 : DType::int8, Quantization::per_tensor(1, 0)};
      ValueData& data = values.emplace_back(ValueData{.type = value.type().with_encoding(stored)});
      if (value.is_constant()) {
        data.constant =
            Tensor::deferred(data.type, [real = value.constant(), stored] { return real.converted(stored); });
      }
      value = Value(&data);
    }
  }
  return why_illegal(profile, quantized);
}

Placement place_layers(const Profile& profile, const Graph& graph) {
  Placement placement;
  const auto absorbed = findings_of_absorbed(profile, graph);
  for (const Node* node : graph.nodes()) {
    PlacedLayer& layer = placement.layers.emplace_back(PlacedLayer{node});
    layer.findings = absorbed.contains(node) ? absorbed.at(node) : findings(profile, *node);
    std::erase_if(layer.findings, [](const Finding& each) { return each.evidence.effect == Effect::avoided; });
    for (const Finding& finding : layer.findings) {
      layer.place = Place::refused;
      if (profile.fallback == Fallback::none || finding.evidence.effect != Effect::refused) placement.runs = false;
    }
  }
  if (profile.fallback == Fallback::one_segment) keep_one_segment(placement.layers);
  return placement;
}

}  // namespace opfit

#include "formats/keras/wiring.h"

#include "support/error.h"

namespace opfit::keras {
namespace {

constexpr int64_t kMostOutputs = 4096;

std::vector<Json> ports_in(const Json& value) {
  require(value.is_structured(), "its config does not list the model's inputs and outputs");
  if (value.is_array() && !value.empty() && value[0].is_string()) return std::vector<Json>(1, value);
  std::vector<Json> ports;
  for (const Json& part : value) std::ranges::move(ports_in(part), std::back_inserter(ports));
  return ports;
}

}  // namespace

Wiring::Wiring(const Layer& model, int version) : model_(model), version_(version) {
  for (size_t i = 0; i < model.layers.size(); ++i) {
    require(positions_.emplace(model.layers[i].name, i).second, "two layers are called \"{}\"", model.layers[i].name);
  }
  std::vector<Json> read;
  for (const Layer& layer : model.layers) {
    for (const Json& call : layer.calls) {
      for_each_tagged(call, "tensor", [&](const Json& tensor) { read.push_back(tensor["tensor"]); });
    }
  }
  const std::vector<Json> results = ports_in(entry(model.config, "output_layers"));
  for (const std::vector<Json>* list : {&std::as_const(read), &results}) {
    for (const Json& history : *list) {
      if (history.at(1) == 0) counted_from_zero_.insert(history.at(0).get<std::string>());
    }
  }
  for (const Json& history : read) note(resolve(history));
  for (const Json& history : results) outputs.push_back(note(resolve(history, true)));
  for (const Json& history : ports_in(entry(model.config, "input_layers"))) inputs.push_back(resolve(history).layer);
}

Reference Wiring::resolve(const Json& history, bool is_port) const {
  const std::string name = history.at(0).get<std::string>();
  const auto found = positions_.find(name);
  require(found != positions_.end(), "its config refers to a layer \"{}\" that it lacks", name);
  const Layer& layer = model_.layers[found->second];
  auto call = history.at(1).get<int64_t>();
  // A nested model's own construction may count as its first call. Keras 3 counts it only in a model's ports.
  const bool skips_one = version_ >= 3 ? is_port && layer.type == "Functional" : !counted_from_zero_.contains(name);
  if (layer.is_model() && call > 0 && skips_one) --call;
  if (layer.calls.size() <= 1 && call == 1 && (layer.is_model() || layer.is_custom)) call = 0;
  const auto output = history.at(2).get<int64_t>();
  require(call >= 0 && call < std::max<int64_t>(1, std::ssize(layer.calls)) && output >= 0 && output < kMostOutputs,
          "its config refers to an output that \"{}\" lacks", name);
  return {found->second, static_cast<size_t>(call), static_cast<size_t>(output)};
}

size_t Wiring::output_count(size_t layer, size_t call) const {
  const auto found = output_counts_.find({layer, call});
  return found == output_counts_.end() ? 1 : found->second;
}

std::vector<CallId> Wiring::schedule() const {
  std::vector<CallId> order;
  std::map<CallId, int64_t> depths;
  std::map<size_t, int64_t> layer_depths;
  const auto deepen = [&](const CallId& id, int64_t depth) {
    const auto [place, is_new] = depths.emplace(id, depth);
    if (is_new) order.push_back(id);
    return place->second = std::max(place->second, depth);
  };
  const std::vector<CallId> sorted = sources_first();
  for (auto id = sorted.rbegin(); id != sorted.rend(); ++id) {
    const int64_t depth = layer_depths[id->first] = deepen(*id, layer_depths[id->first]);
    for (const CallId& source : sources_of(*id)) deepen(source, depth + 1);
  }
  std::ranges::stable_sort(order, std::greater(), [&](const CallId& id) { return depths.at(id); });
  return order;
}

std::vector<CallId> Wiring::sources_of(const CallId& id) const {
  std::vector<CallId> sources;
  const std::vector<Json>& calls = model_.layers[id.first].calls;
  if (calls.empty()) return sources;
  for_each_tagged(calls[id.second], "tensor", [&](const Json& tensor) {
    const Reference source = resolve(tensor["tensor"]);
    sources.emplace_back(source.layer, source.call);
  });
  return sources;
}

// Depth first, with a stack of its own, since a model may be a very long chain.
std::vector<CallId> Wiring::sources_first() const {
  std::vector<CallId> stack;
  for (auto port = outputs.rbegin(); port != outputs.rend(); ++port) stack.emplace_back(port->layer, port->call);
  std::vector<CallId> sorted;
  std::set<CallId> waiting;
  std::set<CallId> done;
  while (!stack.empty()) {
    const CallId id = stack.back();
    std::vector<CallId> missing = done.contains(id) ? std::vector<CallId>() : sources_of(id);
    std::erase_if(missing, [&](const CallId& source) { return done.contains(source); });
    if (missing.empty()) {
      if (done.insert(id).second) sorted.push_back(id);
      stack.pop_back();
      continue;
    }
    require(waiting.insert(id).second, "its layers form a cycle, through \"{}\"", model_.layers[id.first].name);
    stack.insert(stack.end(), missing.rbegin(), missing.rend());
  }
  return sorted;
}

Reference Wiring::note(const Reference& read) {
  size_t& count = output_counts_[{read.layer, read.call}];
  count = std::max(count, read.output + 1);
  return read;
}

}  // namespace opfit::keras

#include "quantize/joined_outputs.h"

#include <algorithm>

#include "passes/match.h"
#include "quantize/calibrate.h"
#include "quantize/ranges.h"

namespace opfit {
namespace {

constexpr int kFewestLevels = 16;

float span_of(const Statistics& seen) { return full_range(seen).high - full_range(seen).low; }

// Of the narrowest part, however deep in nested joins it lies.
float narrowest_span(Value x, const Observations& seen, int depth = 0) {
  float narrowest = span_of(seen.at(x));
  const Node* node = x.producer();
  if (depth > 8 || node == nullptr || !(node->as<Concat>() || node->as<Reshape>() || node->as<Transpose>())) {
    return narrowest;
  }
  for (const Value part : node->inputs) {
    if (!is_activation(part) || span_of(seen.at(part)) == 0) continue;
    narrowest = std::min(narrowest, narrowest_span(part, seen, depth + 1));
  }
  return narrowest;
}

JoinedOutput trace_back(const Port& port) {
  JoinedOutput output{.name = port.name};
  Value x = port.value;
  for (; x.made_by<Transpose>() || x.made_by<Reshape>(); x = source_of(x)) {
    output.after.insert(output.after.begin(), x.producer());
  }
  output.concat = x.made_by<Concat>() ? x.producer() : nullptr;
  return output;
}

}  // namespace

std::vector<JoinedOutput> find_joined_outputs(const Graph& graph, const Observations& seen) {
  std::vector<JoinedOutput> found;
  for (const Port& port : graph.outputs()) {
    if (!is_activation(port.value) || !is_quantizable(seen.at(port.value))) continue;
    JoinedOutput output = trace_back(port);
    const float span = span_of(seen.at(port.value));
    if (output.concat == nullptr || span == 0) continue;
    output.fewest_levels = std::max(static_cast<int>(256 * narrowest_span(output.concat->output(), seen) / span), 1);
    if (output.fewest_levels < kFewestLevels) found.push_back(output);
  }
  return found;
}

void split_output(Graph& graph, const std::string& name) {
  std::vector<Port> ports = graph.outputs();
  const auto joined = std::find_if(ports.begin(), ports.end(), [&](const Port& port) { return port.name == name; });
  const JoinedOutput output = trace_back(*joined);
  Builder b;
  b.set_sources(output.concat->sources);
  std::vector<Port> parts;
  for (Value part : output.concat->inputs) {
    for (const Node* mover : output.after) {
      if (!mover->as<Transpose>()) break;  // a part cannot take the shape of the whole
      part = b.add(mover->op, part);
    }
    parts.push_back({fmt::format("{}_{}", output.name, parts.size()), part});
  }
  b.append_to(graph);
  ports.insert(ports.erase(joined), parts.begin(), parts.end());
  graph.set_outputs(ports);
}

}  // namespace opfit

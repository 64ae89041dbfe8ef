#include "compile/ports.h"

#include <algorithm>

#include "passes/edit/real_port.h"

namespace opfit {

size_t PortLookup::input(const std::string& name) const {
  const std::vector<Port>& inputs = graph_.inputs();
  const Strings& starts = edits_.start_at;
  const size_t start = std::ranges::find(starts, name) - starts.begin();
  const bool is_own_name = std::ranges::find(inputs, name, &Port::name) != inputs.end();
  if (!is_own_name && start < std::min(starts.size(), inputs.size())) return start;
  return name.empty() && input_count_ == 1 ? 0 : input_index(graph_, name);
}

const PortLayout* PortLookup::layout(const std::string& port) const {
  for (const PortLayout& each : edits_.layouts) {
    const bool is_output = std::ranges::count(graph_.outputs(), each.port, &Port::name) > 0;
    if (port == (is_output ? each.port : graph_.inputs()[input(each.port)].name)) return &each;
  }
  return nullptr;
}

std::optional<int> PortLookup::axis(const Port& port, char letter, std::optional<int> fallback) const {
  const PortLayout* given = layout(port.name);
  if (!given || given->from.name.empty()) return fallback;
  const size_t found = given->from.axes(port.value.rank()).find(letter);
  return found == std::string::npos ? std::nullopt : std::optional(static_cast<int>(found));
}

InputSpecs input_specs(const Graph& graph, const IoMap& io_map) {
  InputSpecs specs;
  for (const Port& port : graph.inputs())
    specs.push_back({port.name, port.value.type(), specs.size() >= io_map.inputs.size()});
  return specs;
}

IoMap with_source_encodings(IoMap io_map, const Graph& graph) {
  for (PortChange& port : io_map.inputs) port.before = encoding_of_input(graph.inputs().at(port.index).value);
  for (PortChange& port : io_map.outputs) port.before = encoding_of_output(graph.outputs().at(port.index).value);
  return io_map;
}

IoMap with_result_encodings(IoMap io_map, const Graph& graph) {
  for (PortChange& port : io_map.inputs) port.after = encoding_of_input(graph.inputs().at(port.index).value);
  const auto encoding_at = [&](size_t index) { return encoding_of_output(graph.outputs().at(index).value); };
  for (PortChange& port : io_map.outputs) {
    port.after = port.pieces.empty() ? encoding_at(port.index) : Encoding{DType::float32};
    for (size_t i = 0; i < port.pieces.size(); ++i) port.pieces[i] = encoding_at(port.index + i);
  }
  return io_map;
}

}  // namespace opfit

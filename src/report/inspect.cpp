#include "report/inspect.h"

#include "support/words.h"

namespace opfit {
namespace {

std::vector<std::string> port_lines(const std::vector<PortInfo>& ports) {
  std::vector<std::string> lines;
  for (const PortInfo& port : ports) lines.push_back(port_text(port));
  return lines;
}

std::string weights_text(const ModelInfo& model) {
  std::vector<std::string> parts;
  for (const auto& [type, bytes] : model.weight_bytes) parts.push_back(fmt::format("{} {}", size_text(bytes), type));
  return parts.empty() ? "none" : fmt::format("{}: {}", counted(model.parameters, "value"), join(parts, ", "));
}

}  // namespace

std::string to_text(const InspectResult& result) {
  const ModelInfo& model = result.model;
  std::string text = fmt::format("{}: {}, {}\n", printable(model.path), model.format, counted(model.layers, "layer"));
  text += rows("inputs", port_lines(model.inputs)) + rows("outputs", port_lines(model.outputs));
  text += row("ops", counts_text(model.ops)) + row("weights", weights_text(model));
  text += row("quantized", model.quantized_layers ? counted(model.quantized_layers, "layer") : "no");
  std::vector<std::string> details;
  for (const auto& [name, value] : result.details) details.push_back(fmt::format("{}: {}", name, value));
  text += rows("file", details);
  if (!result.graph.empty()) text += "\n" + printable_lines(result.graph) + "\n";
  if (!result.not_imported.empty())
    text += "These layers stay as the file has them:\n\n" + to_text(result.not_imported);
  return text;
}

Json to_json(const InspectResult& result) {
  Json json = to_json(result.model);
  Json details = Json::object({});
  for (const auto& [name, value] : result.details) details.set(name, value);
  json.set("details", details);
  if (!result.graph.empty()) {
    json.set("graph", result.graph);
    json.set("unsupported", Json::list(result.not_imported));
  }
  return json;
}

}  // namespace opfit

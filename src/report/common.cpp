#include "report/common.h"

#include <algorithm>
#include <map>

#include "support/words.h"

namespace opfit {
namespace {

constexpr size_t kWidth = 118;
constexpr size_t kLabelWidth = 11;
constexpr size_t kNamesOnOwnLines = 3;

std::string wrapped(std::string_view text, size_t indent) {
  std::string result;
  const size_t room = kWidth - indent;
  while (text.size() > room) {
    const size_t comma = text.rfind(", ", room - 1);
    size_t end = comma != std::string_view::npos && comma > room * 2 / 3 ? comma + 1 : text.rfind(' ', room);
    if (end == std::string_view::npos) end = text.find(' ');
    if (end == std::string_view::npos) break;
    result.append(text.substr(0, end)).append("\n").append(indent, ' ');
    text.remove_prefix(end + 1);
  }
  return result.append(text) + "\n";
}

std::string group_text(const std::vector<const LayerProblem*>& group) {
  std::string text;
  std::vector<std::string> others;
  for (size_t i = 0; i < group.size(); ++i) {
    const LayerProblem& layer = *group[i];
    const std::string name = fmt::format("\"{}\"", printable(layer.node));
    if (i >= kNamesOnOwnLines) {
      others.push_back(name);
    } else {
      text += fmt::format("  {} {}{}{}\n", printable(layer.op), name, layer.signature.empty() ? "" : "   ",
                          printable(layer.signature));
    }
  }
  if (!others.empty()) text += "  " + wrapped(fmt::format("and {} more: {}", others.size(), join(others, ", ")), 6);
  text += "    " + wrapped(printable(group[0]->reason), 6);
  for (const std::string& attempt : group[0]->tried) text += "    " + wrapped("tried " + printable(attempt), 6);
  return text;
}

}  // namespace

Json to_json(const PortInfo& port) {
  Json json = Json::object({{"name", port.name},
                            {"type", port.type},
                            {"shape", port.ranked ? Json::list(port.shape) : Json()},
                            {"labels", Json::list(port.labels)}});
  if (!port.scales.empty()) {
    json.set("quantization",
             Json::object({{"scales", Json::list(port.scales)}, {"zero_points", Json::list(port.zero_points)}}));
  }
  return json;
}

Json to_json(const ModelInfo& model) {
  return Json::object({{"path", model.path},
                       {"format", model.format},
                       {"inputs", Json::list(model.inputs)},
                       {"outputs", Json::list(model.outputs)},
                       {"layers", model.layers},
                       {"ops", counts_to_json(model.ops)},
                       {"transposes", model.transposes},
                       {"parameters", model.parameters},
                       {"weight_bytes", counts_to_json(model.weight_bytes)},
                       {"quantized_layers", model.quantized_layers}});
}

Json to_json(const LayerProblem& layer) {
  return Json::object({{"index", layer.index},
                       {"node", layer.node},
                       {"op", layer.op},
                       {"reason", layer.reason},
                       {"tried", Json::list(layer.tried)},
                       {"fix", text_or_null(layer.fix)}});
}

Json to_json(const Error& error) {
  return Json::object(
      {{"error", error.what()}, {"status", static_cast<int>(error.cause)}, {"unsupported", Json::list(error.layers)}});
}

Json counts_to_json(const std::vector<NameCount>& counts) {
  Json json = Json::object({});
  for (const auto& [name, count] : counts) json.set(name, count);
  return json;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json number_or_null(std::optional<int64_t> number) { return number ? Json(*number) : Json(); }

std::string to_text(const std::vector<LayerProblem>& layers) {
  std::multimap<int, const LayerProblem*> in_order;
  for (const LayerProblem& layer : layers) in_order.emplace(layer.index, &layer);

  std::vector<std::vector<const LayerProblem*>> groups;
  std::map<std::string, size_t> group_of_cause;
  for (const auto& [index, layer] : in_order) {
    const std::string cause = join({layer->op, layer->reason, join(layer->tried, "\n")}, "\n");
    const auto [entry, is_new] = group_of_cause.emplace(cause, groups.size());
    auto& group = is_new ? groups.emplace_back() : groups[entry->second];
    if (group.empty() || group.back()->index != index || group.back()->node != layer->node) group.push_back(layer);
  }

  std::string text;
  std::vector<std::string> fixes;
  for (const auto& group : groups) {
    text += group_text(group) + "\n";
    const std::string& fix = group[0]->fix;
    if (!fix.empty() && std::find(fixes.begin(), fixes.end(), fix) == fixes.end()) fixes.push_back(fix);
  }
  for (const std::string& fix : fixes) text += "  " + wrapped(printable(fix), 2);
  return text;
}

std::string to_text(const Error& error) {
  std::string text = fmt::format("error: {}\n", printable_lines(error.what()));
  if (error.layers.empty()) return text;

  text += "\n" + to_text(error.layers);
  if (std::any_of(error.layers.begin(), error.layers.end(), [](const auto& layer) { return layer.fix.empty(); })) {
    text += "  Leave such layers to the host with --stop-at or --start-at, or export the model without them.\n";
  }
  return text + "  Nothing was written.\n";
}

std::string printable(std::string_view text) {
  std::string result;
  for (const unsigned char letter : text) {
    if (letter < ' ' || letter == 127) {
      result += fmt::format("\\x{:02x}", letter);
    } else {
      result += static_cast<char>(letter);
    }
  }
  return result;
}

std::string printable_lines(std::string_view text, std::string_view kept) {
  std::string result;
  for (size_t end = text.find_first_of(kept); end != std::string_view::npos; end = text.find_first_of(kept)) {
    result += printable(text.substr(0, end)) + text[end];
    text.remove_prefix(end + 1);
  }
  return result + printable(text);
}

std::string port_text(const PortInfo& port) {
  const std::string text =
      fmt::format("{}  {}[{}]", port.name, port.type, port.ranked ? join(port.labels, ",") : "...");
  if (port.scales.empty()) return text;
  if (port.scales.size() > 1) return fmt::format("{}  {} scales", text, port.scales.size());
  return fmt::format("{}  scale {:.6g}, zero point {}", text, port.scales[0], port.zero_points.at(0));
}

std::string size_text(int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) return fmt::format("{:.2f} GB", size / 1e9);
  if (size >= 1e6) return fmt::format("{:.1f} MB", size / 1e6);
  return size >= 1e3 ? fmt::format("{:.1f} kB", size / 1e3) : counted(bytes, "byte");
}

std::string counts_text(const std::vector<NameCount>& counts) {
  std::vector<std::string> parts;
  for (const auto& [name, count] : counts) parts.push_back(fmt::format("{} {}", name, count));
  return join(parts, ", ");
}

int64_t total(const std::vector<NameCount>& counts) {
  int64_t sum = 0;
  for (const NameCount& entry : counts) sum += entry.count;
  return sum;
}

std::string row(std::string_view label, std::string_view text) {
  return fmt::format("  {:<{}} {}", label, kLabelWidth, wrapped(printable(text), kLabelWidth + 3));
}

std::string rows(std::string_view label, const std::vector<std::string>& texts) {
  std::string result;
  for (const std::string& text : texts) result += row(result.empty() ? label : "", text);
  return result;
}

}  // namespace opfit

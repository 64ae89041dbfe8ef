#include "graph/graph.h"

namespace opfit {
namespace {

class Printer {
 public:
  std::string print(const Graph& graph, const std::string& indent) {
    std::string text;
    for (const Port& port : graph.inputs()) {
      text += fmt::format("{}input \"{}\" {}\n", indent, port.name, defined(port.value));
    }
    for (const Node* node : graph.nodes()) {
      Strings inputs;
      Strings outputs;
      for (const Value value : node->inputs) inputs.push_back(used(value));
      for (const Value value : node->outputs) outputs.push_back(defined(value));
      text += fmt::format("{}{} = {}({})\n", indent, join(outputs, ", "), *node, join(inputs, ", "));
      for (const Body& body : node->bodies) {
        text += fmt::format("{}  {}:\n{}", indent, body.name, print(*body.graph, indent + "    "));
      }
    }
    for (const Port& port : graph.outputs()) {
      text += fmt::format("{}output \"{}\" {}\n", indent, port.name, used(port.value));
    }
    return text;
  }

 private:
  std::string used(Value value) {
    if (!value) return "-";
    if (value.is_constant()) return to_string(value.constant());
    return fmt::format("%{}", numbers_.try_emplace(value, numbers_.size()).first->second);
  }

  std::string defined(Value value) {
    const std::string text = fmt::format("{}: {}", used(value), value.type());
    return value.is_quantized() ? fmt::format("{} ({})", text, value.quantization()) : text;
  }

  ValueMap<size_t> numbers_;
};

}  // namespace

std::string to_string(const Graph& graph) { return Printer().print(graph, ""); }

}  // namespace opfit

#include "api/describe.h"

#include <set>

#include "compile/report.h"
#include "formats/common/quantized_layer.h"
#include "support/words.h"

namespace opfit {

std::string version() { return OPFIT_VERSION; }

PortInfo describe(const Port& port) {
  const Type& type = port.value.type();
  PortInfo info{.name = port.name,
                .type = to_string(type.dtype),
                .ranked = type.ranked,
                .scales = type.quantization.scales,
                .zero_points = type.quantization.zero_points};
  for (const Dim size : type.shape) {
    info.shape.push_back(size.is_known() ? size.value() : -1);
    info.labels.push_back(size.is_symbol() && size.label().empty() ? "?" : to_string(size));
  }
  return info;
}

ModelInfo describe(const Model& as_read, const std::string& path) {
  ModelInfo info{.path = path, .format = to_string(as_read.origin)};
  for (const Port& port : as_read.graph.inputs()) info.inputs.push_back(describe(port));
  for (const Port& port : as_read.graph.outputs()) info.outputs.push_back(describe(port));

  std::map<std::string, int64_t> ops;
  std::map<std::string, int64_t> bytes;
  ValueSet seen;
  std::set<const void*> seen_codes;  // layers may give the same 4-bit codes different scales
  for_each_node(as_read.graph, [&](const Node& node) {
    ++info.layers;
    ++ops[std::string(node.op_name())];
    info.transposes += lowercase(node.op_name()) == "transpose";
    info.quantized_layers += is_quantized_layer(node);
    for (const Value input : node.inputs) {
      if (!input || !input.is_constant() || !seen.insert(input).second) continue;
      if (is_four_bit(input.dtype()) && !seen_codes.insert(input.constant().bytes().data()).second) continue;
      info.parameters += input.constant().count();
      bytes[to_string(input.constant().dtype())] += input.constant().byte_count();
    }
  });
  info.ops = largest_first(ops);
  info.weight_bytes = largest_first(bytes);
  return info;
}

}  // namespace opfit

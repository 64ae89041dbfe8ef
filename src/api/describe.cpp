#include "api/describe.h"

#include <set>

#include "compile/report.h"
#include "formats/common/quantized_layer.h"
#include "ops/shared_weights.h"
#include "support/flat_map.h"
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
  FlatSet<Value, ValueHash> seen;
  std::set<std::pair<const void*, int64_t>> places;  // a file may give several tensors the same bytes
  const auto count_weights = [&](const Tensor& weights) {
    const bool may_be_shared = !weights.is_pending() && weights.count() >= kFewestSharedWeights;
    if (may_be_shared && !places.emplace(weights.bytes().data(), weights.byte_count()).second) return;
    info.parameters += weights.count();
    bytes[to_string(weights.dtype())] += weights.byte_count();
  };
  for_each_node(as_read.graph, [&](const Node& node) {
    ++info.layers;
    ++ops[std::string(node.op_name())];
    info.transposes += lowercase(node.op_name()) == "transpose";
    info.quantized_layers += is_quantized_layer(node);
    for (const Value input : node.inputs) {
      if (input && input.is_constant() && (input.users().size() == 1 || seen.insert(input)))
        count_weights(input.constant());
    }
    for (const Attribute& attribute : node.attributes) {  // where a reader may keep the scales of blocks
      const auto* scales = std::get_if<Tensor>(&attribute.value);
      if (scales && attribute.name.starts_with('#') && is_float(scales->dtype())) count_weights(*scales);
    }
  });
  info.ops = largest_first(ops);
  info.weight_bytes = largest_first(bytes);
  return info;
}

}  // namespace opfit

#include <algorithm>
#include <map>

#include "formats/common/noise.h"
#include "formats/openvino/compressed_weights.h"
#include "formats/openvino/import/converters.h"
#include "formats/openvino/int8_products.h"
#include "formats/openvino/openvino.h"

namespace opfit::openvino {
namespace {

const std::map<std::string, OpConverter>& catalogue() {
  static const std::map<std::string, OpConverter> all = [] {
    std::map<std::string, OpConverter> by_name;
    for (const OpConverters& family :
         {control_converters(), detection_converters(), elementwise_converters(), indexing_converters(),
          linear_converters(), movement_converters(), normalization_converters(), prior_box_converters(),
          quantization_converters(), random_converters(), rearranging_converters(), reduction_converters(),
          resize_converters(), signal_converters(), spatial_converters(), state_converters()}) {
      for (const OpConverter& converter : family) by_name.emplace(lowercase(converter.op), converter);
    }
    return by_name;
  }();
  return all;
}

void widen(Value value, Model& model) {
  if (!is_half(value.dtype())) return;
  ValueData& data = value.data();
  model.half_weights |= value.is_constant() && value.dtype() == DType::float16;
  data.type.dtype = DType::float32;
  if (value.is_constant()) {
    data.constant = Tensor::deferred(data.type, [half = data.constant] { return half.cast(DType::float32); });
  }
}

// Makes 16-bit floats float32. In IR they only say how a model is stored: OpenVINO computes in whatever precision it is
// asked for.
void widen(Graph& graph, Model& model) {
  for (const Value input : graph.input_values()) widen(input, model);
  for (const Value output : graph.output_values()) widen(output, model);
  for (Node* node : graph.nodes()) {
    for (const Value input : node->inputs) widen(input, model);
    for (const Value output : node->outputs) widen(output, model);
    for (const char* name : {"destination_type", "output_type", "variable_type"}) {
      const Attribute* type = node->attributes.find(name);
      if (type && is_half(dtype_of_element(to_string(*type)))) node->attributes.set({name, "f32"});
    }
  }
}

std::vector<DType> dtypes_of(const Values& values) {
  std::vector<DType> dtypes;
  for (const Value value : values) dtypes.push_back(value.dtype());
  return dtypes;
}

void restore_inputs(Graph& graph, const std::vector<DType>& dtypes) {
  std::vector<Port> ports = graph.inputs();
  for (size_t i = 0; i < dtypes.size(); ++i) {
    const Value wide = ports[i].value;
    if (wide.dtype() == dtypes[i]) continue;
    ports[i].value = graph.add_value(wide.type().with_dtype(dtypes[i]), wide.name());
    if (!wide.type().ranked) {
      graph.replace_uses(wide, ports[i].value);
      continue;
    }
    Builder b;
    graph.replace_uses(wide, b.cast(ports[i].value, wide.dtype()));
    b.prepend_to(graph);
  }
  graph.set_inputs(std::move(ports));
}

// OpenVINO presents the outputs of an IR v10 model as int32 or float32, as its legacy API did.
DType legacy_output_dtype(DType dtype) {
  return is_integer(dtype) && byte_size(dtype) >= 4 ? DType::int32 : DType::float32;
}

void restore_outputs(Graph& graph, const std::vector<DType>& dtypes, bool is_legacy) {
  std::vector<Port> ports = graph.outputs();
  Builder b;
  for (size_t i = 0; i < dtypes.size(); ++i) {
    Value& value = ports[i].value;
    if (!value.type().is_complete() || !is_computable(value.dtype())) continue;
    if (is_legacy) {
      value = b.cast(value, legacy_output_dtype(value.dtype()));
    } else if (is_half(dtypes[i]) && value.is_float()) {
      value = b.cast(value, dtypes[i]);
    }
  }
  b.append_to(graph);
  graph.set_outputs(std::move(ports));
}

}  // namespace

const OpConverter* find_converter(const Node& n) {
  const auto found = catalogue().find(lowercase(n.type));
  if (found == catalogue().end() || !n.domain.empty()) return nullptr;
  static const OpConverter kIndexedPool{"MaxPool", catalogue().at("maxpool").import_ops, kStays};
  if (gives_pool_indices(n)) return &kIndexedPool;
  // Keep a FakeQuantize that int8 cannot express. Imported and lowered again, it would be run differently by OpenVINO.
  static const OpConverter kOffGrid{"FakeQuantize", catalogue().at("fakequantize").import_ops, kStays};
  return found->second.op == kOffGrid.op && !rounds_to_8_bits(n) ? &kOffGrid : &found->second;
}

Problems import_ops(Model& model, const ImportOptions& options) {
  Graph& graph = model.graph;
  const bool is_legacy = model.extras.integer(kVersion, 11) == 10;
  model.extras.erase(kVersion);
  note_lost_seeds(model, options, is_seeded);
  const std::vector<DType> input_dtypes = dtypes_of(graph.input_values());
  const std::vector<DType> output_dtypes = dtypes_of(graph.output_values());
  for_each_graph(graph, restore_products);
  for_each_graph(graph, [&](Graph& each) { widen(each, model); });
  import_compressed_weights(model);
  if (!is_legacy) restore_inputs(graph, input_dtypes);

  const std::vector<Node*> nodes = graph.nodes();
  const bool keeps_state =
      options.same_format && !options.exposes_state && std::all_of(nodes.begin(), nodes.end(), [&](const Node* node) {
        return !node->has_effects || !options.may_stay || options.may_stay(*node);
      });
  if (!keeps_state) expose_state(model);
  const FindConverter find = [&](const Node& n) { return keeps_state && n.has_effects ? nullptr : find_converter(n); };
  Problems problems = import_graph(graph, find, options);
  if (problems.empty()) restore_outputs(graph, output_dtypes, is_legacy);
  return problems;
}

Strings imported_ops() {
  Strings names{"Const", "Parameter", "Result"};
  for (const auto& [key, converter] : catalogue()) names.emplace_back(converter.op);
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace opfit::openvino

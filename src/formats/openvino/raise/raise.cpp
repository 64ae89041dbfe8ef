#include <algorithm>
#include <map>

#include "formats/common/noise.h"
#include "formats/openvino/int8_products.h"
#include "formats/openvino/openvino.h"
#include "formats/openvino/raise/mappings.h"
#include "formats/openvino/raise/random.h"

namespace opfit::openvino {
namespace {

const std::map<std::string, Mapping>& catalogue() {
  static const std::map<std::string, Mapping> all = [] {
    std::map<std::string, Mapping> by_name;
    for (const Mappings& family :
         {control_mappings(), detection_mappings(), elementwise_mappings(), indexing_mappings(), linear_mappings(),
          movement_mappings(), normalization_mappings(), prior_box_mappings(), quantization_mappings(),
          random_mappings(), rearranging_mappings(), reduction_mappings(), resize_mappings(), signal_mappings(),
          spatial_mappings(), state_mappings()}) {
      for (const Mapping& mapping : family) by_name.emplace(lowercase(mapping.op), mapping);
    }
    return by_name;
  }();
  return all;
}

void widen(Value value, Model& model) {
  if (!is_half(value.kind())) return;
  ValueData& data = value.data();
  model.half_weights |= value.is_constant() && value.kind() == Kind::float16;
  data.type.kind = Kind::float32;
  if (value.is_constant()) {
    data.constant = Tensor::deferred(data.type, [half = data.constant] { return half.cast(Kind::float32); });
  }
}

// In IR, 16-bit floats say how a model is stored. OpenVINO computes in whatever precision it is asked for.
void widen(Graph& graph, Model& model) {
  for (const Value input : graph.input_values()) widen(input, model);
  for (const Value output : graph.output_values()) widen(output, model);
  for (Node* node : graph.nodes()) {
    for (const Value input : node->inputs) widen(input, model);
    for (const Value output : node->outputs) widen(output, model);
    for (const char* name : {"destination_type", "output_type", "variable_type"}) {
      const Attribute* type = node->attributes.find(name);
      if (type && is_half(kind_of_element(to_string(*type)))) node->attributes.set({name, "f32"});
    }
  }
}

std::vector<Kind> kinds_of(const Values& values) {
  std::vector<Kind> kinds;
  for (const Value value : values) kinds.push_back(value.kind());
  return kinds;
}

void restore_inputs(Graph& graph, const std::vector<Kind>& kinds) {
  std::vector<Port> ports = graph.inputs();
  for (size_t i = 0; i < kinds.size(); ++i) {
    const Value wide = ports[i].value;
    if (wide.kind() == kinds[i]) continue;
    ports[i].value = graph.add_value(wide.type().with_kind(kinds[i]), wide.name());
    if (!wide.type().ranked) {
      graph.replace_uses(wide, ports[i].value);
      continue;
    }
    Builder b;
    graph.replace_uses(wide, b.cast(ports[i].value, wide.kind()));
    b.prepend_to(graph);
  }
  graph.set_inputs(std::move(ports));
}

// OpenVINO shows a v10 model's outputs as int32 or float32, as its first interface did.
Kind legacy_output_kind(Kind kind) { return is_integer(kind) && byte_size(kind) >= 4 ? Kind::int32 : Kind::float32; }

void restore_outputs(Graph& graph, const std::vector<Kind>& kinds, bool is_legacy) {
  std::vector<Port> ports = graph.outputs();
  Builder b;
  for (size_t i = 0; i < kinds.size(); ++i) {
    Value& value = ports[i].value;
    if (!value.type().is_complete() || !is_computable(value.kind())) continue;
    if (is_legacy) {
      value = b.cast(value, legacy_output_kind(value.kind()));
    } else if (is_half(kinds[i]) && value.is_float()) {
      value = b.cast(value, kinds[i]);
    }
  }
  b.append_to(graph);
  graph.set_outputs(std::move(ports));
}

}  // namespace

const Mapping* find_mapping(const Node& n) {
  const auto found = catalogue().find(lowercase(n.type));
  if (found == catalogue().end() || !n.domain.empty()) return nullptr;
  static const Mapping kIndexedPool{"MaxPool", catalogue().at("maxpool").raise, true};
  if (gives_pool_indices(n)) return &kIndexedPool;
  // Any other FakeQuantize would come back in a form that OpenVINO runs differently.
  static const Mapping kOffGrid{"FakeQuantize", catalogue().at("fakequantize").raise, true};
  return found->second.op == kOffGrid.op && !rounds_to_8_bits(n) ? &kOffGrid : &found->second;
}

Problems raise(Model& model, const RaiseOptions& options) {
  Graph& graph = model.graph;
  const bool is_legacy = model.extras.integer(kVersion, 11) == 10;
  model.extras.erase(kVersion);
  note_lost_seeds(model, options, is_seeded);
  const std::vector<Kind> input_kinds = kinds_of(graph.input_values());
  const std::vector<Kind> output_kinds = kinds_of(graph.output_values());
  for_each_graph(graph, restore_products);
  for_each_graph(graph, [&](Graph& each) { widen(each, model); });
  if (!is_legacy) restore_inputs(graph, input_kinds);

  const std::vector<Node*> nodes = graph.nodes();
  const bool keeps_state = options.same_format && std::all_of(nodes.begin(), nodes.end(), [&](const Node* node) {
                             return !node->has_effects || !options.may_stay || options.may_stay(*node);
                           });
  if (!keeps_state) expose_state(model);
  const FindMapping find = [&](const Node& n) { return keeps_state && n.has_effects ? nullptr : find_mapping(n); };
  Problems problems = raise_graph(graph, find, options);
  if (problems.empty()) restore_outputs(graph, output_kinds, is_legacy);
  return problems;
}

Strings raised_ops() {
  Strings names{"Const", "Parameter", "Result"};
  for (const auto& [key, mapping] : catalogue()) names.emplace_back(mapping.op);
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace opfit::openvino

#include "target/facts.h"

#include <algorithm>

#include "formats/common/quantized_layer.h"
#include "formats/op_schemas.h"
#include "ops/all.h"
#include "target/geometry.h"
#include "target/lineage.h"

namespace opfit {
namespace {

using enum FormatFact::Form;

Data truth(bool value) { return {int64_t{value ? 1 : 0}}; }

Data known(const Shape& sizes) {
  if (!is_known(sizes)) return {};
  const Ints numbers = to_ints(sizes);
  return {numbers.begin(), numbers.end()};
}

Data version_of(const Node& n) {
  const int version = schema_of(n.dialect).version(n);
  return version == 0 ? Data{} : Data{int64_t{version}};
}

// Nothing for the nodes that a layer was rewritten into, so that a limit on its name does not refuse those too.
Data name_as_read(const Node& n) {
  const bool is_own = !n.sources.empty() && n.sources[0]->op == n.type && !n.sources[0]->name.empty();
  return is_own ? Data{n.sources[0]->name} : Data{};
}

Data input_count(const Node& n) {
  return {int64_t{std::count_if(n.inputs.begin(), n.inputs.end(), [](Value x) { return static_cast<bool>(x); })}};
}

Data domain_of(const Node& n) {
  if (!n.domain.empty()) return {n.domain};
  const Strings& domains = schema_of(n.dialect).domains;
  return domains.empty() ? Data{} : Data{domains[0]};
}

Data is_broadcasting(const Node& n) {
  const auto differs = [&](Value x) { return x && x.shape() != n.output().shape(); };
  return truth(!n.outputs.empty() && n.outputs[0] && std::any_of(n.inputs.begin(), n.inputs.end(), differs));
}

Data is_out_of_order(const Node& n) { return truth(schema_of(n.dialect).is_out_of_order(n)); }

// Lowering goes from the last node to the first, so the producer may still be a core op.
Data is_after_pad(const Node& n) {
  const Value x = schema_of(n.dialect).operand(n, "input");
  const Node* producer = x ? x.producer() : nullptr;
  return truth(producer && (producer->as<Pad>() || kind_of(*producer) == OpKind::pad));
}

// Whether the input is a float that was cast to an integer. The producer may be a core op or the format's.
Data is_after_truncation(const Node& n) {
  const Value x = n.optional_input(0);
  const Node* producer = x ? x.producer() : nullptr;
  const Value real = producer && producer->inputs.size() == 1 ? producer->inputs[0] : Value();
  return truth(real && real.is_float() && is_integer(x.dtype()) && !x.is_quantized() && real.shape() == x.shape());
}

Data type_of(Value x) { return x.dtype() == DType::unknown ? Data{} : Data{to_string(x.dtype())}; }

// The producer may be a core op or the format's.
Data type_before_dequantizing(Value x) {
  const Node* producer = x.producer();
  if (!producer || !x.is_float() || !producer->optional_input(0) || producer->inputs[0].is_float()) return {};
  return producer->as<Dequantize>() || is_quantized_layer(*producer) ? type_of(producer->inputs[0]) : Data{};
}

Data rank_of(Value x) {
  const Type& type = stored_values(x) ? stored_values(x)->type() : x.type();
  return type.ranked ? Data{int64_t{type.rank()}} : Data{};
}

// A dynamic first size counts as 1, as it does for vendors' compilers.
Data elements_of(Value x) {
  if (!x.type().ranked) return {};
  const bool skips_first = x.rank() > 1 && !x.dim(0).is_known();
  return known({product({x.shape().begin() + (skips_first ? 1 : 0), x.shape().end()})});
}

Data scales_of(Value x) { return {x.quantization().scales.begin(), x.quantization().scales.end()}; }

// Files often leave out the shapes between their layers. But an input without one may have any.
bool is_static(Value x) { return x.type().ranked ? is_known(x.shape()) : x.producer() != nullptr; }

Data dynamic_axes(Value x) {
  Data axes;
  for (int64_t axis = 0; axis < std::ssize(x.shape()); ++axis) {
    if (!x.shape()[axis].is_known()) axes.emplace_back(axis);
  }
  return axes;
}

Data is_all_zero(Value x) {
  return truth(x.is_constant() && is_computable(x.dtype()) && x.constant().uniform() == 0.0);
}

template <Data (*Of)(const Node&)>
Data of_node(const Aspect& layer) {
  return Of(*layer.node);
}

template <Data (*Of)(Value)>
Data of_value(const Aspect& tensor) {
  return Of(tensor.tensor);
}

const std::vector<Fact>& node_facts() {
  static const std::vector<Fact> facts{
      {"op", single, [](const Aspect& layer) { return Data{layer.node->type}; }},
      {"version", single, of_node<version_of>},
      {"layer_name", single, of_node<name_as_read>},
      {"input_count", single, of_node<input_count>},
      {"domain", single, of_node<domain_of>},
      {"broadcasting", flag, of_node<is_broadcasting>},
      {"out_of_order", flag, of_node<is_out_of_order>},
      {"after_a_pad", flag, of_node<is_after_pad>},
      {"after_a_truncation", flag, of_node<is_after_truncation>},
  };
  return facts;
}

const std::vector<Fact>& value_facts() {
  static const std::vector<Fact> facts{
      {"type", single, of_value<type_of>},
      {"dequantized_from", single, of_value<type_before_dequantizing>},
      {"rank", single, of_value<rank_of>},
      {"shape", list, [](const Aspect& x) { return known(x.tensor.shape()); }},
      {"elements", single, of_value<elements_of>},
      {"scale", list, of_value<scales_of>},
      {"zero_point", list, [](const Aspect& x) { return known(to_shape(x.tensor.quantization().zero_points)); }},
      {"static", flag, [](const Aspect& x) { return truth(is_static(x.tensor)); }},
      {"constant", flag, [](const Aspect& x) { return truth(stored_values(x.tensor) != nullptr); }},
      {"dynamic_axes", list, of_value<dynamic_axes>},
      {"from_dynamic_input", flag, [](const Aspect& x) { return truth(comes_from_dynamic_input(x.tensor)); }},
      {"model_output", flag, [](const Aspect& x) { return truth(x.tensor.is_output()); }},
      {"made_by", single, of_value<maker_of>},
      {"upstream", list, of_value<upstream_of>},
      {"used_by", list, of_value<users_of>},
      {"computed_by", list, of_value<ancestors_of>},
      {"all_zero", flag, of_value<is_all_zero>},
      {"quantized", flag, [](const Aspect& x) { return truth(x.tensor.is_quantized()); }},
      {"per_axis", flag, [](const Aspect& x) { return truth(x.tensor.quantization().is_per_axis()); }},
  };
  return facts;
}

// Counting axes from the end finds height and width only in a format that has its channels last.
bool has_spatial_facts(Dialect dialect, AxisNaming naming) {
  return naming == AxisNaming::by_role || schema_of(dialect).image_layout == kChannelsLast;
}

}  // namespace

const Fact* find_fact(const std::vector<Fact>& facts, std::string_view name) {
  const auto found = std::ranges::find(facts, name, &Fact::name);
  return found == facts.end() ? nullptr : &*found;
}

const Fact* find_layer_fact(std::string_view name, Dialect dialect, AxisNaming naming) {
  if (const Fact* fact = find_fact(node_facts(), name)) return fact;
  if (const Fact* fact = find_fact(reduction_facts(), name)) return fact;
  const Fact* fact = find_fact(spatial_facts(), name);
  return fact && has_spatial_facts(dialect, naming) ? fact : nullptr;
}

const Fact* find_tensor_fact(std::string_view name) {
  const Fact* fact = find_fact(value_facts(), name);
  return fact ? fact : find_fact(size_facts(), name);
}

Strings layer_fact_names(Dialect dialect, AxisNaming naming) {
  Strings names;
  const auto add = [&](const auto& facts) {
    for (const auto& fact : facts) names.emplace_back(fact.name);
  };
  add(node_facts());
  if (has_spatial_facts(dialect, naming)) add(spatial_facts());
  add(reduction_facts());
  add(schema_of(dialect).facts);
  return names;
}

}  // namespace opfit

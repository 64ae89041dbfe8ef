#include "target/aspect.h"

#include <algorithm>

#include "formats/op_schemas.h"
#include "support/words.h"
#include "target/facts.h"
#include "target/geometry.h"
#include "target/lineage.h"

namespace opfit {
namespace {

using Visit = std::function<void(const Aspect&)>;

void visit_data(const Aspect& parent, std::string_view key, Data data, FactForm form, const Visit& visit) {
  if (data.empty()) return;
  Aspect aspect{.level = Level::data,
                .node = parent.node,
                .data = std::move(data),
                .is_list = form == FactForm::list,
                .is_flag = form == FactForm::flag,
                .naming = parent.naming};
  if (parent.label) aspect.label = *parent.label + (parent.label->empty() ? "" : " ") + std::string(key);
  visit(aspect);
}

Data elements_in(const Tensor& tensor) {
  if (!is_computable(tensor.dtype())) return {};
  const Tensor numbers = tensor.converted({.dtype = DType::float64});
  return {numbers.values<double>().begin(), numbers.values<double>().end()};
}

void visit_attribute(const Aspect& layer, const Attributes& attributes, std::string_view key, const Visit& visit) {
  const Attribute* attribute = attributes.find(key);
  if (attribute == nullptr) return;
  Data data;
  const bool is_list = std::visit(
      [&]<class T>(const T& value) {
        if constexpr (std::is_constructible_v<Datum, T>) {
          data.emplace_back(value);
        } else if constexpr (std::is_same_v<T, Tensor>) {
          data = elements_in(value);
        } else {
          data.assign(value.begin(), value.end());
        }
        return !std::is_constructible_v<Datum, T>;
      },
      attribute->value);
  visit_data(layer, key, std::move(data), is_list ? FactForm::list : FactForm::single, visit);
}

// Which of a layer's inputs and outputs a key names.
struct TensorChoice {
  bool inputs = false;
  bool outputs = false;
  bool constants = true;
  int64_t index = -1;  // -1: each
};

std::optional<TensorChoice> tensor_choice(std::string_view key, const Strings& names) {
  if (const auto named = std::find(names.begin(), names.end(), key); named != names.end()) {
    return TensorChoice{.inputs = true, .index = named - names.begin()};
  }
  if (key == "tensors") return TensorChoice{.inputs = true, .outputs = true};
  if (key == "activations") return TensorChoice{.inputs = true, .outputs = true, .constants = false};
  for (const std::string_view direction : {"input", "output"}) {
    if (!key.starts_with(direction)) continue;
    const std::string_view rest = key.substr(direction.size());
    const std::optional<int64_t> index = rest.empty() ? 0 : rest == "s" ? -1 : parse_integer(rest);
    if (index) return TensorChoice{.inputs = direction == "input", .outputs = direction == "output", .index = *index};
  }
  return std::nullopt;
}

void visit_tensors(const Aspect& layer, const TensorChoice& choice, const Strings& operands, const Visit& visit) {
  const Node& node = *layer.node;
  const auto choose = [&](const Values& values, std::string_view direction, const Strings& names) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const Value value = values[i];
      if (!value || (choice.index >= 0 && i != choice.index) || (!choice.constants && value.is_constant())) continue;
      Aspect tensor{.level = Level::tensor, .node = &node, .tensor = value, .naming = layer.naming};
      if (layer.label) {
        tensor.label = i < std::ssize(names) ? names[i]
                       : values.size() == 1  ? std::string(direction)
                                             : fmt::format("{} {}", direction, i);
      }
      visit(tensor);
    }
  };
  if (choice.inputs) choose(node.inputs, "input", operands);
  if (choice.outputs) choose(node.outputs, "output", {});
}

void visit_part(const Aspect& aspect, std::string_view key, const Visit& visit) {
  if (key == "each") return visit(aspect);
  const Data values = aspect.values();
  if (key == "count") return visit_data(aspect, key, {int64_t{std::ssize(values)}}, FactForm::single, visit);
  int64_t index = parse_integer(key).value_or(0);
  if (index < 0) index += std::ssize(values);
  if (index < 0 || index >= std::ssize(values)) return;
  Aspect element{.level = Level::data, .node = aspect.node, .data = {values[index]}, .naming = aspect.naming};
  if (aspect.label) element.label = fmt::format("{}[{}]", *aspect.label, key);
  visit(element);
}

void visit_in_layer(const Aspect& layer, std::string_view key, const Visit& visit) {
  const Node& node = *layer.node;
  if (const Fact* fact = find_layer_fact(key, node.dialect, layer.naming))
    return visit_data(layer, key, fact->of(layer), fact->form, visit);
  const OpSchema& schema = schema_of(node.dialect);
  if (const auto own = std::ranges::find(schema.facts, key, &FormatFact::name); own != schema.facts.end()) {
    const std::vector<double> numbers = own->of(node);
    return visit_data(layer, key, {numbers.begin(), numbers.end()}, own->form, visit);
  }
  if (node.attributes.has(key)) return visit_attribute(layer, node.attributes, key, visit);
  const Strings& operands = schema.op(node.type).operands;
  if (const auto choice = tensor_choice(key, operands)) return visit_tensors(layer, *choice, operands, visit);
  if (const Fact* fact = find_fact(window_facts(), key); fact && layer.naming == AxisNaming::by_role) {
    if (Data setting = fact->of(layer); !setting.empty())
      return visit_data(layer, key, std::move(setting), fact->form, visit);
  }
  visit_attribute(layer, schema.packed_attributes(node), key, visit);
}

}  // namespace

bool Datum::operator==(const Datum& other) const {
  if (number != other.number || word.size() != other.word.size()) return false;
  return word == other.word || lowercase(word) == lowercase(other.word);
}

std::string to_string(const Datum& datum) {
  return datum.word.empty() ? fmt::format("{:.9g}", datum.number) : datum.word;
}

Data Aspect::values() const {
  if (level != Level::tensor) return data;
  const Tensor* stored = stored_values(tensor);
  return stored ? elements_in(*stored) : Data{};
}

void for_each_selected(const Aspect& aspect, std::string_view key, const Visit& visit) {
  if (aspect.level == Level::layer) return visit_in_layer(aspect, key, visit);
  const Fact* fact = find_tensor_fact(key);
  if (!fact) return visit_part(aspect, key, visit);
  // Otherwise it is an attribute, in older versions of the op.
  if (aspect.level == Level::tensor) visit_data(aspect, key, fact->of(aspect), fact->form, visit);
}

std::optional<Aspect> first_selected(const Aspect& aspect, std::string_view key) {
  std::optional<Aspect> first;
  for_each_selected(aspect, key, [&](const Aspect& each) {
    if (!first) first = each;
  });
  return first;
}

std::optional<Level> level_after(Level level, const std::string& key, Dialect dialect, std::string_view op) {
  if (level == Level::layer)
    return tensor_choice(key, schema_of(dialect).op(op).operands) ? Level::tensor : Level::data;
  if (key == "each") return level;
  if (key == "count" || parse_integer(key) || (level == Level::tensor && find_tensor_fact(key))) {
    return Level::data;
  }
  return std::nullopt;
}

}  // namespace opfit

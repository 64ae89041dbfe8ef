#include "target/aspect.h"

#include <algorithm>

#include "formats/op_schemas.h"
#include "support/words.h"
#include "target/facts.h"
#include "target/geometry.h"
#include "target/lineage.h"

namespace opfit {
namespace {

std::vector<Aspect> data_of(const Aspect& parent, const std::string& key, Data data, FactForm form) {
  if (data.empty()) return {};
  return {{.level = Level::data,
           .label = parent.label.empty() ? key : parent.label + " " + key,
           .node = parent.node,
           .data = std::move(data),
           .is_list = form == FactForm::list,
           .is_flag = form == FactForm::flag,
           .naming = parent.naming}};
}

Data elements_in(const Tensor& tensor) {
  if (!is_computable(tensor.dtype())) return {};
  const Tensor numbers = tensor.converted({.dtype = DType::float64});
  return {numbers.values<double>().begin(), numbers.values<double>().end()};
}

std::vector<Aspect> attribute_of(const Aspect& layer, const Attributes& attributes, const std::string& key) {
  const Attribute* attribute = attributes.find(key);
  if (attribute == nullptr) return {};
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
  return data_of(layer, key, data, is_list ? FactForm::list : FactForm::single);
}

// Which of a layer's inputs and outputs a key names.
struct TensorChoice {
  bool inputs = false;
  bool outputs = false;
  bool constants = true;
  int64_t index = -1;  // -1: each
};

std::optional<TensorChoice> tensor_choice(const std::string& key, Dialect dialect, std::string_view op) {
  const Strings& names = schema_of(dialect).op(op).operands;
  if (const auto named = std::find(names.begin(), names.end(), key); named != names.end()) {
    return TensorChoice{.inputs = true, .index = named - names.begin()};
  }
  if (key == "tensors") return TensorChoice{.inputs = true, .outputs = true};
  if (key == "activations") return TensorChoice{.inputs = true, .outputs = true, .constants = false};
  for (const std::string_view direction : {"input", "output"}) {
    if (!key.starts_with(direction)) continue;
    const std::string rest = key.substr(direction.size());
    const std::optional<int64_t> index = rest.empty() ? 0 : rest == "s" ? -1 : parse_integer(rest);
    if (index) return TensorChoice{.inputs = direction == "input", .outputs = direction == "output", .index = *index};
  }
  return std::nullopt;
}

std::vector<Aspect> tensors_of(const Aspect& layer, const TensorChoice& choice) {
  const Node& node = *layer.node;
  std::vector<Aspect> chosen;
  const auto choose = [&](const Values& values, std::string_view direction, const Strings& names) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const Value value = values[i];
      if (!value || (choice.index >= 0 && i != choice.index) || (!choice.constants && value.is_constant())) continue;
      std::string label = values.size() == 1 ? std::string(direction) : fmt::format("{} {}", direction, i);
      chosen.push_back({.level = Level::tensor,
                        .label = i < std::ssize(names) ? names[i] : label,
                        .node = &node,
                        .tensor = value,
                        .naming = layer.naming});
    }
  };
  if (choice.inputs) choose(node.inputs, "input", schema_of(node.dialect).op(node.type).operands);
  if (choice.outputs) choose(node.outputs, "output", {});
  return chosen;
}

std::vector<Aspect> part_of(const Aspect& aspect, const std::string& key) {
  const Data values = aspect.values();
  if (key == "each") return {aspect};
  if (key == "count") return data_of(aspect, key, {static_cast<int64_t>(values.size())}, FactForm::single);
  int64_t index = parse_integer(key).value_or(0);
  if (index < 0) index += std::ssize(values);
  if (index < 0 || index >= std::ssize(values)) return {};
  Aspect element{.level = Level::data, .label = fmt::format("{}[{}]", aspect.label, key), .node = aspect.node};
  element.data = {values[index]};
  element.naming = aspect.naming;
  return {element};
}

std::vector<Aspect> select_in_layer(const Aspect& layer, const std::string& key) {
  const Node& node = *layer.node;
  const OpSchema& schema = schema_of(node.dialect);
  if (const Fact* fact = find_layer_fact(key, node.dialect, layer.naming)) {
    return data_of(layer, key, fact->of(layer), fact->form);
  }
  if (const auto own = std::ranges::find(schema.facts, key, &FormatFact::name); own != schema.facts.end()) {
    const std::vector<double> numbers = own->of(node);
    return data_of(layer, key, {numbers.begin(), numbers.end()}, own->form);
  }
  if (node.attributes.has(key)) return attribute_of(layer, node.attributes, key);
  if (const auto choice = tensor_choice(key, node.dialect, node.type)) return tensors_of(layer, *choice);
  if (const Fact* fact = find_fact(window_facts(), key); fact && layer.naming == AxisNaming::by_role) {
    if (Data setting = fact->of(layer); !setting.empty()) return data_of(layer, key, std::move(setting), fact->form);
  }
  return attribute_of(layer, schema.packed_attributes(node), key);
}

}  // namespace

bool Datum::operator==(const Datum& other) const {
  return number == other.number && lowercase(word) == lowercase(other.word);
}

std::string to_string(const Datum& datum) {
  return datum.word.empty() ? fmt::format("{:.9g}", datum.number) : datum.word;
}

Data Aspect::values() const {
  if (level != Level::tensor) return data;
  const Tensor* stored = stored_values(tensor);
  return stored ? elements_in(*stored) : Data{};
}

std::vector<Aspect> select(const Aspect& aspect, const std::string& key) {
  if (aspect.level == Level::layer) return select_in_layer(aspect, key);
  if (const Fact* fact = find_tensor_fact(key)) {
    if (aspect.level != Level::tensor) return {};  // an attribute, in older versions of the op
    return data_of(aspect, key, fact->of(aspect), fact->form);
  }
  return part_of(aspect, key);
}

std::optional<Level> level_after(Level level, const std::string& key, Dialect dialect, std::string_view op) {
  if (level == Level::layer) return tensor_choice(key, dialect, op) ? Level::tensor : Level::data;
  if (key == "each") return level;
  if (key == "count" || parse_integer(key) || (level == Level::tensor && find_tensor_fact(key))) {
    return Level::data;
  }
  return std::nullopt;
}

}  // namespace opfit

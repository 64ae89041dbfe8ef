#include "target/aspect.h"

#include <algorithm>

#include "formats/tflite/custom_options.h"
#include "support/words.h"
#include "target/facts.h"
#include "target/lineage.h"

namespace opfit {
namespace {

template <class Of>
const Fact<Of>* find_fact(const std::vector<Fact<Of>>& facts, std::string_view name) {
  const auto found = std::find_if(facts.begin(), facts.end(), [&](const Fact<Of>& fact) { return fact.name == name; });
  return found == facts.end() ? nullptr : &*found;
}

std::vector<Aspect> data_of(const Aspect& parent, const std::string& key, Data data, FactForm form) {
  if (data.empty()) return {};
  return {{.level = Level::data,
           .label = parent.label.empty() ? key : parent.label + " " + key,
           .node = parent.node,
           .data = std::move(data),
           .is_list = form == FactForm::list,
           .is_flag = form == FactForm::flag}};
}

std::vector<Aspect> attribute_of(const Aspect& layer, const Attributes& attributes, const std::string& key) {
  const Attribute* attribute = attributes.find(key);
  if (attribute == nullptr) return {};
  Data data;
  const bool is_list = std::visit(
      [&]<class T>(const T& value) {
        if constexpr (std::is_constructible_v<Datum, T>) {
          data.emplace_back(value);
        } else if constexpr (!std::is_same_v<T, Tensor>) {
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
  const Strings names = operand_names(dialect, op);
  if (const auto named = std::find(names.begin(), names.end(), key); named != names.end()) {
    return TensorChoice{.inputs = true, .index = named - names.begin()};
  }
  if (key == "tensors") return TensorChoice{.inputs = true, .outputs = true};
  if (key == "activations") return TensorChoice{.inputs = true, .outputs = true, .constants = false};
  for (const std::string_view side : {"input", "output"}) {
    if (!key.starts_with(side)) continue;
    const std::string rest = key.substr(side.size());
    const std::optional<int64_t> index = rest.empty() ? 0 : rest == "s" ? -1 : parse_integer(rest);
    if (index) return TensorChoice{.inputs = side == "input", .outputs = side == "output", .index = *index};
  }
  return std::nullopt;
}

std::vector<Aspect> tensors_of(const Node& node, const TensorChoice& choice) {
  std::vector<Aspect> chosen;
  const auto choose = [&](const Values& values, std::string_view side, const Strings& names) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const Value value = values[i];
      if (!value || (choice.index >= 0 && i != choice.index) || (!choice.constants && value.is_constant())) continue;
      std::string label = values.size() == 1 ? std::string(side) : fmt::format("{} {}", side, i);
      chosen.push_back({Level::tensor, i < std::ssize(names) ? names[i] : label, &node, value});
    }
  };
  if (choice.inputs) choose(node.inputs, "input", operand_names(node.dialect, node.type));
  if (choice.outputs) choose(node.outputs, "output", {});
  return chosen;
}

std::vector<Aspect> part_of(const Aspect& aspect, const std::string& key) {
  const Data values = aspect.values();
  if (key == "each") return {aspect};
  if (key == "count") return data_of(aspect, key, {std::ssize(values)}, FactForm::single);
  int64_t index = parse_integer(key).value_or(0);
  if (index < 0) index += std::ssize(values);
  if (index < 0 || index >= std::ssize(values)) return {};
  Aspect element{.level = Level::data, .label = fmt::format("{}[{}]", aspect.label, key), .node = aspect.node};
  element.data = {values[index]};
  return {element};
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
  if (!stored || !is_computable(stored->dtype())) return {};
  const Tensor numbers = stored->converted({.dtype = DType::float64});
  return {numbers.values<double>().begin(), numbers.values<double>().end()};
}

std::vector<Aspect> select(const Aspect& aspect, const std::string& key) {
  if (aspect.level == Level::layer) {
    const Node& node = *aspect.node;
    if (const auto* fact = find_fact(layer_facts(), key)) return data_of(aspect, key, fact->of(node), fact->form);
    if (node.attributes.has(key)) return attribute_of(aspect, node.attributes, key);
    const std::optional<TensorChoice> choice = tensor_choice(key, node.dialect, node.type);
    return choice ? tensors_of(node, *choice) : attribute_of(aspect, tflite::custom_options(node), key);
  }
  if (const auto* fact = find_fact(tensor_facts(), key)) {
    if (aspect.level != Level::tensor) return {};  // an attribute, in older versions of the op
    return data_of(aspect, key, fact->of(aspect.tensor), fact->form);
  }
  return part_of(aspect, key);
}

std::optional<Level> level_after(Level level, const std::string& key, Dialect dialect, std::string_view op) {
  if (level == Level::layer) {
    return !find_fact(layer_facts(), key) && tensor_choice(key, dialect, op) ? Level::tensor : Level::data;
  }
  if (key == "each") return level;
  if (key == "count" || parse_integer(key) || (level == Level::tensor && find_fact(tensor_facts(), key))) {
    return Level::data;
  }
  return std::nullopt;
}

}  // namespace opfit

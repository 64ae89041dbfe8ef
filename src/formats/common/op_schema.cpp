#include "formats/common/op_schema.h"

#include <algorithm>
#include <sstream>

#include "support/words.h"

namespace opfit {

std::string axis_roles(std::string_view layout, int rank) {
  if (rank == 0) return {};
  const int spatial = rank - static_cast<int>(layout.size() - 1);
  if (spatial < 0) return axis_roles(kChannelsLast, rank);
  const std::string letters = std::string(spatial, 'N') + "HW";
  return std::string(layout).replace(layout.find('*'), 1, letters, letters.size() - spatial);
}

const OpSpec& OpSchema::op(std::string_view name) const {
  static const OpSpec custom;
  const auto found = ops.find(name);
  return found == ops.end() ? custom : found->second;
}

Value OpSchema::operand(const Node& node, std::string_view name) const {
  const OpSpec& spec = op(node.type);
  const Strings& names = spec.operands;
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return node.optional_input(found - names.begin());
  if (name == "filter" && !spec.filter_layout.empty()) return node.optional_input(1);
  return name == "input" ? node.optional_input(0) : Value();
}

void OpSchema::add_ops(std::string_view listing) {
  OpSpec* current = nullptr;
  std::istringstream words{std::string(listing)};
  for (std::string word; words >> word;) {
    if (word.ends_with(':')) {
      current = &ops[word.substr(0, word.size() - 1)];
    } else if (current) {
      current->attributes.push_back(word);
    }
  }
}

void OpSchema::set_operands(std::string_view names, std::string_view operands) {
  for (const std::string& name : split_list(names)) ops.at(name).operands = split_list(operands);
}

void OpSchema::set_kind(std::string_view names, OpKind kind) {
  for (const std::string& name : split_list(names)) ops.at(name).kind = kind;
}

void OpSchema::set_layout(std::string_view names, std::string_view layout, std::string_view filter_layout) {
  for (const std::string& name : split_list(names)) {
    ops.at(name).layout = layout;
    ops.at(name).filter_layout = filter_layout;
  }
}

Ints integers_or_none(const Node& node, std::string_view attribute) {
  const Attribute* found = node.attributes.find(attribute);
  const bool is_integral =
      found && (std::holds_alternative<Ints>(found->value) || std::holds_alternative<int64_t>(found->value));
  return is_integral ? node.attributes.integers(attribute) : Ints{};
}

bool has_word(const Node& node, std::string_view attribute, std::string_view lowercase_word) {
  const Attribute* found = node.attributes.find(attribute);
  const std::string* text = found ? std::get_if<std::string>(&found->value) : nullptr;
  return text && lowercase(*text) == lowercase_word;
}

std::vector<double> fixed_sizes(Value x) {
  std::vector<double> sizes;
  for (int axis = 0; x && axis < x.rank(); ++axis) {
    if (axis > 0 && !x.dim(axis).is_known()) return {};
    sizes.push_back(x.dim(axis).is_known() ? static_cast<double>(x.dim(axis).value()) : 1);
  }
  return sizes;
}

}  // namespace opfit

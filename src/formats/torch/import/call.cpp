#include "formats/torch/import/call.h"

#include <algorithm>

#include "formats/torch/nodes.h"

namespace opfit::torch {
namespace {

int category_of(DType dtype) { return is_float(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

DType promoted(DType a, DType b) {
  if (category_of(a) != category_of(b)) return category_of(a) > category_of(b) ? a : b;
  if (a == b) return a;
  if (byte_size(a) != byte_size(b)) return byte_size(a) > byte_size(b) ? a : b;
  return is_float(a) ? DType::float32 : byte_size(a) == 1 ? DType::int16 : DType::int64;
}

}  // namespace

Call::Call(Builder& builder, const Node& called)
    : b(builder), node(called), operands_(called.attributes.texts(kOperands)) {
  // Where and how a result is stored does not change its values, and its dtype is declared anyway.
  ignore({kOperands, kComplexOperands, "copy", "dtype", "layout", "memory_format", "non_blocking", "pin_memory"});
}

bool Call::has(std::string_view name) const { return node.attributes.has(name) || is_operand(name); }

bool Call::is_operand(std::string_view name) const { return std::ranges::find(operands_, name) != operands_.end(); }

void Call::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) note(name);
}

Strings Call::unread() const {
  std::set<std::string> names(operands_.begin(), operands_.end());
  for (const Attribute& attribute : node.attributes) names.insert(attribute.name);
  std::erase_if(names, [&](const std::string& name) { return read_.contains(name); });
  return {names.begin(), names.end()};
}

Value Call::self() { return tensor(has("input") ? "input" : "self"); }

Value Call::tensor(std::string_view name) {
  const Value x = optional_tensor(name);
  require(static_cast<bool>(x), "it needs a tensor as its argument \"{}\"", name);
  return x;
}

Value Call::optional_tensor(std::string_view name) {
  const Values all = tensors(name);
  require(all.size() <= 1, "its argument \"{}\" is a list", name);
  return all.empty() ? Value() : all[0];
}

Values Call::tensors(std::string_view name) {
  Values found;
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (operands_[i] == name) found.push_back(node.optional_input(i));
  }
  if (!found.empty()) note(name);
  return found;
}

Value Call::operand(std::string_view name, DType dtype) {
  require(is_computable(dtype), "it computes in {}, which is not supported", dtype);
  if (is_operand(name)) return b.cast(tensor(name), dtype);
  const Attribute* literal = node.attributes.find(name);
  if (literal && std::holds_alternative<int64_t>(literal->value)) return b.cast(b.dim(integer(name)), dtype);
  return b.cast(b.scalar(number(name), DType::float64), dtype);
}

// A tensor with axes outranks one without, which outranks a number. The lesser only counts if it is of a higher
// category: a float among integers, or an integer among booleans.
DType Call::common_dtype(std::string_view first, std::string_view second) {
  const auto standing = [&](std::string_view name) -> std::pair<int, DType> {
    if (is_operand(name)) return {tensor(name).rank() > 0 ? 2 : 1, tensor(name).dtype()};
    const Attribute* literal = node.attributes.find(name);
    return {0, literal && std::holds_alternative<double>(literal->value) ? DType::float32 : DType::int64};
  };
  const auto [lesser, greater] = std::minmax({standing(first), standing(second)});
  if (lesser.first == greater.first) return promoted(lesser.second, greater.second);
  return category_of(lesser.second) > category_of(greater.second) ? lesser.second : greater.second;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) { return size(name, fallback).value(); }

double Call::number(std::string_view name, std::optional<double> fallback) {
  note(name);
  if (!is_operand(name)) return fallback ? node.attributes.number(name, *fallback) : node.attributes.number(name);
  const std::optional<double> known = known_scalar(tensor(name));
  require(known.has_value(), "its argument \"{}\" must be a fixed number; --shape fixes sizes", name);
  return *known;
}

std::string Call::text(std::string_view name, std::string_view fallback) {
  note(name);
  return node.attributes.text(name, fallback);
}

std::vector<double> Call::numbers(std::string_view name) {
  note(name);
  require(!is_operand(name), "its argument \"{}\" must be fixed numbers", name);
  if (!has(name)) return {};
  const Tensor held = node.attributes.tensor(name);
  return {held.values<double>().begin(), held.values<double>().end()};
}

Dim Call::size(std::string_view name, std::optional<Dim> fallback) {
  if (!has(name) && fallback) return *fallback;
  const Shape all = sizes(name);
  require(all.size() == 1, "it needs one whole number as its argument \"{}\"", name);
  return all[0];
}

Shape Call::sizes(std::string_view name) {
  note(name);
  if (!is_operand(name)) return to_shape(node.attributes.integers(name, {}));
  Shape all;
  for (const Value part : tensors(name)) {
    for (const Dim size : b.to_dims(part)) all.push_back(size);
  }
  return all;
}

Ints Call::per_axis(std::string_view name, int count, std::optional<int64_t> fallback) {
  Ints given = integers(name);
  if (given.empty() && fallback) given = {*fallback};
  if (given.size() == 1) return Ints(count, given[0]);
  require(std::ssize(given) == count, "its argument \"{}\" is {}, for {} axes", name, given, count);
  return given;
}

// PyTorch lets a scalar have the axes 0 and -1.
int Call::axis(std::string_view name, int rank, std::optional<int64_t> fallback) {
  return resolve_axis(integer(name, fallback), std::max(rank, 1));
}

}  // namespace opfit::torch

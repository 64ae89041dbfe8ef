#include "graph/attributes.h"

#include <algorithm>

#include "support/error.h"

namespace opfit {
namespace {

const Attribute& needed(const Attributes& attributes, std::string_view name) {
  const Attribute* found = attributes.find(name);
  require(found != nullptr, "the attribute {} is missing", name);
  return *found;
}

template <class T>
const T& as(const Attribute& attribute, std::string_view expected) {
  const T* value = std::get_if<T>(&attribute.value);
  require(value != nullptr, "the attribute {} is {}, not {}", attribute.name, attribute, expected);
  return *value;
}

// A file does not always give the element type of an empty list.
bool is_empty_list(const Attribute& attribute) {
  return std::visit(
      [](const auto& value) {
        if constexpr (requires { value.empty(); }) return value.empty();
        return false;
      },
      attribute.value);
}

}  // namespace

Attribute::Attribute(std::string name, int64_t value) : name(std::move(name)), value(value) {}
Attribute::Attribute(std::string name, double value) : name(std::move(name)), value(value) {}
Attribute::Attribute(std::string name, std::string value) : name(std::move(name)), value(std::move(value)) {}
Attribute::Attribute(std::string name, const char* value) : name(std::move(name)), value(std::string(value)) {}
Attribute::Attribute(std::string name, Ints value) : name(std::move(name)), value(std::move(value)) {}
Attribute::Attribute(std::string name, Floats value) : name(std::move(name)), value(std::move(value)) {}
Attribute::Attribute(std::string name, Strings value) : name(std::move(name)), value(std::move(value)) {}
Attribute::Attribute(std::string name, Tensor value) : name(std::move(name)), value(std::move(value)) {}
Attribute::Attribute(const Attribute& other) = default;
Attribute::Attribute(Attribute&& other) noexcept = default;
Attribute& Attribute::operator=(const Attribute& other) = default;
Attribute& Attribute::operator=(Attribute&& other) noexcept = default;
Attribute::~Attribute() = default;

Attributes::Attributes() = default;
Attributes::Attributes(std::initializer_list<Attribute> items) : items_(items) {}
Attributes::Attributes(const Attributes& other) = default;
Attributes::Attributes(Attributes&& other) noexcept = default;
Attributes& Attributes::operator=(const Attributes& other) = default;
Attributes& Attributes::operator=(Attributes&& other) noexcept = default;
Attributes::~Attributes() = default;

void Attributes::set(Attribute attribute) {
  for (Attribute& item : items_) {
    if (item.name == attribute.name) {
      item = std::move(attribute);
      return;
    }
  }
  items_.push_back(std::move(attribute));
}

void Attributes::erase(std::string_view name) {
  std::erase_if(items_, [&](const Attribute& item) { return item.name == name; });
}

const Attribute* Attributes::find(std::string_view name) const {
  for (const Attribute& item : items_) {
    if (item.name == name) return &item;
  }
  return nullptr;
}

int64_t Attributes::integer(std::string_view name) const {
  const Attribute& found = needed(*this, name);
  if (const auto* list = std::get_if<Ints>(&found.value); list && list->size() == 1) return list->front();
  return as<int64_t>(found, "an integer");
}

int64_t Attributes::integer(std::string_view name, int64_t fallback) const {
  return has(name) ? integer(name) : fallback;
}

double Attributes::number(std::string_view name) const {
  const Attribute& found = needed(*this, name);
  if (const auto* whole = std::get_if<int64_t>(&found.value)) return static_cast<double>(*whole);
  return as<double>(found, "a number");
}

double Attributes::number(std::string_view name, double fallback) const { return has(name) ? number(name) : fallback; }

std::string Attributes::text(std::string_view name) const { return as<std::string>(needed(*this, name), "text"); }

std::string Attributes::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? text(name) : std::string(fallback);
}

Ints Attributes::integers(std::string_view name) const {
  const Attribute& found = needed(*this, name);
  if (is_empty_list(found)) return {};
  if (const auto* one = std::get_if<int64_t>(&found.value)) return {*one};
  return as<Ints>(found, "a list of integers");
}

Ints Attributes::integers(std::string_view name, const Ints& fallback) const {
  return has(name) ? integers(name) : fallback;
}

Floats Attributes::numbers(std::string_view name) const {
  const Attribute& found = needed(*this, name);
  if (const auto* list = std::get_if<Floats>(&found.value)) return *list;
  if (const auto* one = std::get_if<double>(&found.value)) return {static_cast<float>(*one)};
  return Tensor::of_ints(integers(name)).floats();
}

Floats Attributes::numbers(std::string_view name, const Floats& fallback) const {
  return has(name) ? numbers(name) : fallback;
}

Strings Attributes::texts(std::string_view name) const {
  const Attribute* found = find(name);
  if (found == nullptr || is_empty_list(*found)) return {};
  if (const auto* one = std::get_if<std::string>(&found->value)) return {*one};
  return as<Strings>(*found, "a list of texts");
}

Tensor Attributes::tensor(std::string_view name) const { return as<Tensor>(needed(*this, name), "a tensor"); }

std::string to_string(const Attribute& attribute) {
  if (const auto* list = std::get_if<Strings>(&attribute.value)) return "[" + join(*list, ",") + "]";
  if (const auto* list = std::get_if<Floats>(&attribute.value)) {
    Strings parts;
    for (const float value : *list) parts.push_back(fmt::format("{}", value));
    return "[" + join(parts, ",") + "]";
  }
  if (const auto* list = std::get_if<Ints>(&attribute.value)) return to_string(*list);
  if (const auto* tensor = std::get_if<Tensor>(&attribute.value)) return to_string(*tensor);
  if (const auto* number = std::get_if<double>(&attribute.value)) return fmt::format("{:.9g}", *number);
  if (const auto* integer = std::get_if<int64_t>(&attribute.value)) return std::to_string(*integer);
  return std::get<std::string>(attribute.value);
}

}  // namespace opfit

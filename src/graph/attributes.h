#pragma once

#include <variant>

#include "graph/tensor.h"

namespace opfit {

using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

// One attribute of a node in a file's dialect. Booleans are integers; raw bytes are a string or a uint8 tensor.
class Attribute {
 public:
  using Variant = std::variant<int64_t, double, std::string, Ints, Floats, Strings, Tensor>;

  template <std::integral T>
  Attribute(std::string name, T value) : Attribute(std::move(name), static_cast<int64_t>(value)) {}
  Attribute(std::string name, int64_t value);
  Attribute(std::string name, double value);
  Attribute(std::string name, std::string value);
  Attribute(std::string name, const char* value);
  Attribute(std::string name, Ints value);
  Attribute(std::string name, Floats value);
  Attribute(std::string name, Strings value);
  Attribute(std::string name, Tensor value);
  Attribute(const Attribute& other);
  Attribute(Attribute&& other) noexcept;
  Attribute& operator=(const Attribute& other);
  Attribute& operator=(Attribute&& other) noexcept;
  ~Attribute();

  std::string name;
  Variant value;
};

// Named attributes, in the order they were set. A getter throws a Refusal if the attribute has the wrong type, or is
// missing and has no fallback. An integer can also be read as a number, or as a list of one.
class Attributes {
 public:
  Attributes();
  Attributes(std::initializer_list<Attribute> items);
  Attributes(const Attributes& other);
  Attributes(Attributes&& other) noexcept;
  Attributes& operator=(const Attributes& other);
  Attributes& operator=(Attributes&& other) noexcept;
  ~Attributes();

  void set(Attribute attribute);
  void erase(std::string_view name);
  const Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  bool empty() const { return items_.empty(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  double number(std::string_view name) const;
  double number(std::string_view name, double fallback) const;
  std::string text(std::string_view name) const;
  std::string text(std::string_view name, std::string_view fallback) const;
  Ints integers(std::string_view name) const;
  Ints integers(std::string_view name, const Ints& fallback) const;
  Floats numbers(std::string_view name) const;
  Floats numbers(std::string_view name, const Floats& fallback) const;
  Strings texts(std::string_view name) const;  // empty if missing
  Tensor tensor(std::string_view name) const;

 private:
  std::vector<Attribute> items_;
};

std::string to_string(const Attribute& attribute);  // the value alone

}  // namespace opfit

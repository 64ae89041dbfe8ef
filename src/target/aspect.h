#pragma once

#include "graph/node.h"

// What a profile's limits can speak of: a layer, its tensors, and numbers or words drawn from them.
namespace opfit {

struct Datum {
  Datum(double given) : number(given) {}
  Datum(int64_t given) : number(static_cast<double>(given)) {}
  Datum(std::string given) : word(std::move(given)) {}

  double number = 0;
  std::string word;  // empty for a number

  bool operator==(const Datum& other) const;  // words in any letter case
};
std::string to_string(const Datum& datum);

using Data = std::vector<Datum>;

enum class Level : uint8_t { layer, tensor, data };

struct Aspect {
  Level level = Level::layer;
  std::string label;  // "filter height"
  const Node* node = nullptr;
  Value tensor;
  Data data;
  bool is_list = false;
  bool is_flag = false;  // the last word of its label is or is not true of the rest

  Data values() const;  // a tensor's are its elements, where it is a constant
};

// What `key` names in an aspect: nothing where the layer lacks it, and several things for such keys as "inputs".
std::vector<Aspect> select(const Aspect& aspect, const std::string& key);

// The level that `key` leads to, or nothing if it has no meaning there. Any word may be an attribute of a layer.
std::optional<Level> level_after(Level level, const std::string& key, Dialect dialect, std::string_view op);

}  // namespace opfit

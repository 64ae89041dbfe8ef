#pragma once

#include "target/datum.h"

// A profile's limit is a path of keys, such as filter.height. This follows such a path from a layer to its values.
namespace opfit {

enum class Level : uint8_t { layer, tensor, data };

// What the keys of a path have selected so far: a layer, one of its tensors, or plain values.
struct Aspect {
  Level level = Level::layer;
  std::string label;  // for messages: "filter height"
  const Node* node = nullptr;
  Value tensor;
  Data data;
  bool is_list = false;
  bool is_flag = false;  // true or false: "filter constant" is worded as "filter is not constant"
  AxisNaming naming = AxisNaming::from_end;

  Data values() const;  // for a tensor: its elements, if it is a constant
};

// Follows one key. Gives nothing if the layer lacks what the key names, and several results for such keys as "inputs".
std::vector<Aspect> select(const Aspect& aspect, const std::string& key);

// The level that `key` leads to, or nothing if it has no meaning there. On a layer, any word may be an attribute.
std::optional<Level> level_after(Level level, const std::string& key, Dialect dialect, std::string_view op);

}  // namespace opfit

#pragma once

#include "target/datum.h"

// A profile's limit is a path of keys, such as filter.height. This follows such a path from a layer to its values.
namespace opfit {

enum class Level : uint8_t { layer, tensor, data };

// What the keys of a path have selected so far: a layer, one of its tensors, or plain values.
struct Aspect {
  Level level = Level::layer;
  std::optional<std::string> label;  // for messages: "filter height". Unset if its parent's is, which is much faster
  const Node* node = nullptr;
  Value tensor;
  Data data;
  bool is_list = false;
  bool is_flag = false;  // true or false: "filter constant" is worded as "filter is not constant"
  AxisNaming naming = AxisNaming::from_end;

  Data values() const;  // for a tensor: its elements, if it is a constant
};

// Follows one key, and visits what it selects: nothing if the layer lacks that, and several for such keys as "inputs".
void for_each_selected(const Aspect& aspect, std::string_view key, const std::function<void(const Aspect&)>& visit);
std::optional<Aspect> first_selected(const Aspect& aspect, std::string_view key);

// The level that `key` leads to, or nothing if it has no meaning there. On a layer, any word may be an attribute.
std::optional<Level> level_after(Level level, const std::string& key, Dialect dialect, std::string_view op);

}  // namespace opfit

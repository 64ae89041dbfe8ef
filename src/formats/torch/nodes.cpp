#include "formats/torch/nodes.h"

namespace opfit::torch {

Target parse_target(std::string_view type) {
  constexpr std::string_view kAten = "aten.";
  if (!type.starts_with(kAten)) return {std::string(type)};
  std::string_view op = type.substr(kAten.size());
  op = op.substr(0, op.find('.'));
  if (op.starts_with("__i") && op.ends_with("__") && op != "__is__") return {"__" + std::string(op.substr(3)), true};
  const bool is_in_place = op.ends_with('_') && !op.ends_with("__");
  return {std::string(op.substr(0, op.size() - (is_in_place ? 1 : 0))), is_in_place};
}

}  // namespace opfit::torch

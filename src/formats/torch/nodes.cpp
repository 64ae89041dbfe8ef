#include "formats/torch/nodes.h"

#include <algorithm>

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

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

DType real_dtype_of(DType dtype) {
  return dtype == DType::complex64 ? DType::float32 : dtype == DType::complex128 ? DType::float64 : dtype;
}

}  // namespace opfit::torch

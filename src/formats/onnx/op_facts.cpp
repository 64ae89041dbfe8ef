#include "formats/onnx/op_facts.h"

#include <algorithm>
#include <cmath>

#include "formats/onnx/integer_layers.h"
#include "support/error.h"

namespace opfit::onnx {
namespace {

// Whether a resize's scale, times the input's size, is not a whole number. Coordinates then follow the scale, and not
// the ratio of the sizes.
std::vector<double> rounds_size(const Node& n) {
  const Value scales = n.optional_input(n.type == "Resize" && n.version >= 11 ? 2 : 1);
  if ((n.type != "Resize" && n.type != "Upsample") || !scales || !scales.is_constant() || !scales.is_float()) return {};
  const std::vector<double> sizes = fixed_sizes(n.optional_input(0));
  const Tensor factors = scales.constant().cast(DType::float32);
  if (std::ssize(sizes) != factors.count()) return {};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const double size = sizes[axis] * factors.values<float>()[axis];
    if (size - std::floor(size) > 1e-3) return {1};
  }
  return {0};
}

// Whether an Einsum is "ik,kj->ij" or "ik,jk->ij" in any letters, with the same batch axes before all three.
std::vector<double> is_matrix_product(const Node& n) {
  const Attribute* attribute = n.attributes.find("equation");
  const auto* given = attribute ? std::get_if<std::string>(&attribute->value) : nullptr;
  if (given == nullptr) return {};
  std::string equation = *given;
  std::erase(equation, ' ');
  const size_t rank = equation.find(',');
  if (rank < 2 || rank == std::string::npos || equation.find('.') != std::string::npos) return {0};
  const std::string batch = equation.substr(0, rank - 2);
  const char i = equation[rank - 2];
  const char k = equation[rank - 1];
  const char j = equation.back();
  const auto has_second = [&](char rows, char columns) {
    return equation == fmt::format("{0}{1}{2},{0}{3}{4}->{0}{1}{5}", batch, i, k, rows, columns, j);
  };
  return {j != k && (has_second(k, j) || has_second(j, k)) ? 1.0 : 0.0};
}

template <bool (*kHolds)(const Node&)>
std::vector<double> as_flag(const Node& n) {
  return {kHolds(n) ? 1.0 : 0.0};
}

}  // namespace

std::vector<FormatFact> op_facts() {
  using enum FormatFact::Form;
  return {{"rounding_its_size", flag, rounds_size},
          {"a_matrix_product", flag, is_matrix_product},
          {"between_quantizers", flag, as_flag<is_between_quantizers>},
          {"with_mixed_readers", flag, as_flag<has_mixed_readers>}};
}

}  // namespace opfit::onnx

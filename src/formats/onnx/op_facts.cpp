#include "formats/onnx/op_facts.h"

#include <algorithm>
#include <cmath>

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

bool is_one_of(const Node& n, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, n.type) != ops.end();
}

// ONNX Runtime copies a QuantizeLinear or DequantizeLinear to the other side of these.
bool passes_quantizers(const Node& n) {
  return is_one_of(n, {"Reshape", "Transpose", "Squeeze", "Unsqueeze", "Slice", "MaxPool"});
}

// One that the next QuantizeLinear's range implies counts as part of the layer before it.
bool is_clip(const Node& n) { return is_one_of(n, {"Relu", "Clip"}); }

// In these two, a neighbour that is still a core op gets the benefit of the doubt.
bool is_dequantized(Value x) {
  while (x.producer() && passes_quantizers(*x.producer()) && x.producer()->optional_input(0))
    x = x.producer()->inputs[0];
  return x.producer() && (x.producer()->is_core() || x.producer()->type == "DequantizeLinear");
}

bool is_quantized_next(Value y, int depth = 0) {
  constexpr int kDeepest = 8;
  return !y.is_output() && depth < kDeepest &&
         std::ranges::all_of(
             y.users(),
             [&](const Node* user) {
               if (user->is_core() || user->type == "QuantizeLinear") return true;
               const bool passes = passes_quantizers(*user) || is_clip(*user);
               return passes && !user->outputs.empty() && user->outputs[0] &&
                      is_quantized_next(user->outputs[0], depth + 1);
             });
}

// Whether a runtime can run the layer in integers: its float operands are dequantized, and its results quantized.
std::vector<double> is_between_quantizers(const Node& n) {
  const auto is_real = [](Value x) { return x && x.is_float(); };
  const bool has_settings = is_one_of(n, {"Clip", "Pad", "Resize", "Upsample"});
  const std::span<const Value> operands(n.inputs.data(),
                                        has_settings ? std::min<size_t>(n.inputs.size(), 1) : n.inputs.size());
  const bool is_fed = std::ranges::all_of(operands, [&](Value x) {
    return !is_real(x) || is_dequantized(x) || (is_clip(n) && x.producer() && is_quantized_next(x));
  });
  const bool is_read = std::ranges::all_of(n.outputs, [&](Value y) { return !is_real(y) || is_quantized_next(y); });
  return {(passes_quantizers(n) ? is_fed || is_read : is_fed && is_read) ? 1.0 : 0.0};
}

}  // namespace

std::vector<FormatFact> op_facts() {
  using enum FormatFact::Form;
  return {{"rounding_its_size", flag, rounds_size},
          {"a_matrix_product", flag, is_matrix_product},
          {"between_quantizers", flag, is_between_quantizers}};
}

}  // namespace opfit::onnx

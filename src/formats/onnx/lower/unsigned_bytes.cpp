#include "formats/onnx/lower/unsigned_bytes.h"

#include <algorithm>
#include <array>

#include "formats/common/saturation.h"
#include "graph/patch.h"

namespace opfit::onnx {
namespace {

bool is(const Node* node, std::string_view type) { return node && node->domain.empty() && node->type == type; }

bool only_moves(const Node* node) {
  constexpr std::array<std::string_view, 11> kMovers{"DepthToSpace", "Expand",    "Gather",   "MaxPool",
                                                     "Reshape",      "Slice",     "Split",    "Squeeze",
                                                     "Tile",         "Transpose", "Unsqueeze"};
  return std::ranges::any_of(kMovers, [&](std::string_view type) { return is(node, type); });
}

// Follows `x` upstream through data-movement ops, and returns the value that they start from.
Value before_movers(Value x) {
  while (only_moves(x.producer())) x = x.producer()->input(0);
  return x;
}

// The DequantizeLinear that ONNX Runtime may fuse into a layer that reads `x`; null if there is none.
Node* dequantizer_of(Value x) {
  Node* node = before_movers(x).producer();
  return is(node, "DequantizeLinear") && node->optional_input(2) ? node : nullptr;
}

DType unsigned_twin(DType dtype) { return dtype == DType::int16 ? DType::uint16 : DType::uint8; }

Tensor as_unsigned(const Tensor& numbers) {
  const DType dtype = unsigned_twin(numbers.dtype());
  return Tensor::deferred(numbers.type().with_dtype(dtype), [numbers, dtype] {
    const Tensor real = numbers.with_quantization(Quantization::per_tensor(1, 0));
    return real.converted({dtype, Quantization::per_tensor(1, -lowest(numbers.dtype()))}).with_quantization({});
  });
}

void make_input_unsigned(Graph& graph, Node& node, size_t index) {
  const Value x = node.input(index);
  graph.set_input(node, index, graph.add_constant(as_unsigned(x.constant()), x.name()));
}

// The index of the input in which `reader` has the constant zero point of `stored`. Nothing if it has none, as when it
// treats `stored` as plain integers.
std::optional<size_t> zero_point_index(const Node& reader, Value stored) {
  const bool is_integer_product = is(&reader, "MatMulInteger") && reader.input(1) == stored;
  const size_t index = is_integer_product ? 3 : 2;
  if (!is_integer_product && !(is(&reader, "DequantizeLinear") && reader.input(0) == stored)) return std::nullopt;
  const Value zero_point = reader.optional_input(index);
  return zero_point && zero_point.is_constant() ? std::optional(index) : std::nullopt;
}

// Turns an int8 constant or QuantizeLinear output into uint8, by adding 128 to it and to the zero points of all its
// readers; likewise for int16. Returns false and changes nothing if any reader depends on the raw integers.
bool make_unsigned(Graph& graph, Value root) {
  const DType dtype = root.dtype();
  std::vector<std::pair<Node*, size_t>> zero_points;
  if (!root.is_constant()) {
    Node* quantizer = root.producer();
    if (!is(quantizer, "QuantizeLinear") || !quantizer->optional_input(2) || !quantizer->input(2).is_constant() ||
        quantizer->attributes.has("output_dtype")) {
      return false;
    }
    zero_points.emplace_back(quantizer, 2);
  }
  Values values{root};
  for (size_t i = 0; i < values.size(); ++i) {
    const Value x = values[i];
    if (x.is_output()) return false;
    for (Node* user : x.users()) {
      if (const std::optional<size_t> index = zero_point_index(*user, x)) {
        zero_points.emplace_back(user, *index);
      } else if (only_moves(user) && user->input(0) == x) {
        std::ranges::copy_if(user->outputs, std::back_inserter(values), [&](Value y) { return y.dtype() == dtype; });
      } else {
        return false;
      }
    }
  }

  for (const auto& [node, index] : zero_points) make_input_unsigned(graph, *node, index);
  if (root.is_constant()) root.data().constant = as_unsigned(root.constant());
  for (const Value x : values) x.data().type = x.type().with_dtype(unsigned_twin(dtype));
  return true;
}

// For int8 values that must stay int8, such as the model's inputs: requantizes them to uint8, without changing their
// real values.
void requantize_after(Graph& graph, Node& dequantizer) {
  Patch patch;
  const auto append = [&](const char* type, Value x, Value zero_point, const Type& output) {
    Node node = dequantizer;
    node.type = type;
    node.name.clear();
    node.inputs = {x, dequantizer.input(1), zero_point};
    return patch.append(std::move(node), {output}).output();
  };
  const Type& type = dequantizer.output().type();
  const Value zero_point = patch.constant(as_unsigned(dequantizer.input(2).constant()));
  const Value real = append("DequantizeLinear", dequantizer.input(0), dequantizer.input(2), type);
  const Value stored = append("QuantizeLinear", real, zero_point, type.with_dtype(DType::uint8));
  patch.replace(graph, dequantizer, {append("DequantizeLinear", stored, zero_point, type)});
}

bool weights_can_saturate(const Node& product, Value stored) {
  const Value given = product.input(1);
  if (!stored.is_constant() || (given != stored && !is(given.producer(), "DequantizeLinear"))) return true;
  const Tensor weights = stored.constant().with_quantization({});
  if (product.type == "Conv") return can_saturate_in_conv(weights, product.attributes.integer("group", 1));
  return can_saturate_in_product(weights, product.attributes.flag("transB"));
}

// Makes the second operand of a convolution or matrix product uint8 if it could saturate. Returns whether it could.
bool make_product_safe(Graph& graph, Node& product) {
  Node* reader = &product;
  size_t index = 1;
  if (!is(&product, "MatMulInteger")) {
    if (!is(&product, "Conv") && !is(&product, "Gemm") && !is(&product, "MatMul")) return false;
    const Node* activation = dequantizer_of(product.input(0));
    reader = dequantizer_of(product.input(1));
    index = 0;
    if (!reader || !activation || byte_size(activation->input(2).dtype()) > 1) return false;
  }
  const Value stored = reader->input(index);
  const std::optional<size_t> zero_point = zero_point_index(*reader, stored);
  if (stored.dtype() != DType::int8 || !zero_point || !weights_can_saturate(product, stored)) return false;

  if (make_unsigned(graph, before_movers(stored))) return true;
  if (stored.is_constant()) {
    make_input_unsigned(graph, *reader, index);
    make_input_unsigned(graph, *reader, *zero_point);
  } else if (reader != &product) {
    requantize_after(graph, *reader);
  }
  return true;
}

}  // namespace

void avoid_saturation(Graph& graph) {
  bool is_changed = false;
  for (Node* node : graph.nodes()) is_changed |= !node->erased && make_product_safe(graph, *node);
  if (!is_changed) return;
  for (const Node* node : graph.nodes()) {
    if (is(node, "QuantizeLinear") && node->output().dtype() == DType::int8) make_unsigned(graph, node->output());
  }
}

void store_int16_as_unsigned(Graph& graph) {
  for (const Node* node : graph.nodes()) {
    if (is(node, "QuantizeLinear") && node->output().dtype() == DType::int16) make_unsigned(graph, node->output());
    if (!is(node, "DequantizeLinear")) continue;
    if (const Value x = node->input(0); x.is_constant() && x.dtype() == DType::int16) make_unsigned(graph, x);
  }
}

}  // namespace opfit::onnx

#include "formats/onnx/lower/shared_int8.h"

#include <algorithm>
#include <map>

namespace opfit::onnx {
namespace {

// A node that reads integer weights at `input`, and their zero point at `input + 2`.
struct Reader {
  Node* node;
  size_t input;
  int64_t layers;  // how many layers multiply by the weights through this node

  Value weights() const { return node->input(input); }
  Value zero_point() const { return node->optional_input(input + 2); }
};

bool is_product(const Node* node) { return node->type == "MatMul" || node->type == "Gemm" || node->type == "Conv"; }

std::optional<Reader> as_reader(Node& node) {
  if (!node.domain.empty() || (node.type != "MatMulInteger" && node.type != "DequantizeLinear")) return std::nullopt;
  const Reader reader = node.type == "MatMulInteger"
                            ? Reader{&node, 1, 1}
                            : Reader{&node, 0, std::ranges::count_if(node.output().users(), is_product)};
  const bool is_fixed = reader.weights().is_constant() && reader.zero_point() && reader.zero_point().is_constant();
  return is_fixed && reader.weights().dtype() == DType::int8 ? std::optional(reader) : std::nullopt;
}

Tensor plus_128(const Tensor& stored) {
  Tensor shifted = Tensor::copy_of(DType::uint8, stored.shape(), stored.bytes());
  for (uint8_t& value : shifted.writable<uint8_t>()) value ^= 0x80U;
  return shifted;
}

}  // namespace

void make_shared_weights_unsigned(Graph& graph) {
  std::vector<std::vector<Reader>> groups;
  std::map<std::pair<const void*, Ints>, size_t> places;  // in `groups`, by the weights' elements and shape
  for (Node* node : graph.nodes()) {
    const std::optional<Reader> reader = as_reader(*node);
    if (!reader) continue;
    const Tensor& weights = reader->weights().constant();
    const void* identity = weights.is_pending() ? static_cast<const void*>(&weights) : weights.bytes().data();
    const auto [place, is_new] = places.try_emplace({identity, weights.shape()}, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(*reader);
  }
  for (const std::vector<Reader>& group : groups) {
    int64_t layers = 0;
    for (const Reader& reader : group) layers += reader.layers;
    if (layers < 2) continue;
    const Value weights = graph.add_constant(plus_128(group[0].weights().constant()), group[0].weights().name());
    for (const Reader& reader : group) {
      graph.set_input(*reader.node, reader.input + 2, graph.add_constant(plus_128(reader.zero_point().constant())));
      graph.set_input(*reader.node, reader.input, weights);
    }
  }
}

}  // namespace opfit::onnx

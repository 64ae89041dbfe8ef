#include "formats/openvino/compressed_weights.h"

#include <algorithm>

#include "formats/common/block_weights.h"
#include "formats/openvino/lower/patterns.h"
#include "formats/openvino/metadata.h"

namespace opfit::openvino {
namespace {

constexpr const char* kRoundsInput = "#rounds_input";  // in the extras of a product's result
// Below this many weights in all, rounding would cost accuracy and save no time worth having.
constexpr int64_t kFewestWeightsToRound = int64_t{1} << 20;

// Reading.

const Node* layer_behind(Value x, std::string_view type, size_t inputs) {
  const Node* node = x ? x.producer() : nullptr;
  const bool matches = node && node->type == type && node->domain.empty() && node->inputs.size() == inputs &&
                       node->outputs.size() == 1 && std::ranges::all_of(node->inputs, &Value::operator bool);
  return matches && node->attributes.text("auto_broadcast", "numpy") == "numpy" ? node : nullptr;
}

// The constant that `x` is, or that Converts to float32 made it from.
Tensor constant_behind(Value x) {
  while (const Node* convert = layer_behind(x, "Convert", 1)) {
    if (convert->attributes.text("destination_type", "") != "f32") return {};
    x = convert->input(0);
  }
  return x.is_constant() ? x.constant() : Tensor();
}

// A scale or zero point with the rank of the codes. Null unless it broadcasts to their shape.
Tensor aligned_with(const Tensor& codes, const Tensor& parameter) {
  if (!parameter || parameter.rank() > codes.rank()) return {};
  Ints shape = parameter.shape();
  shape.insert(shape.begin(), codes.rank() - parameter.rank(), 1);
  const auto fits = [](int64_t size, int64_t whole) { return size == 1 || size == whole; };
  return std::ranges::equal(shape, codes.shape(), fits) ? parameter.reshaped(shape) : Tensor();
}

Tensor broadcast_to(const Tensor& x, const Ints& shape) {
  if (x.shape() == shape) return x;
  Ints strides = strides_of(x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) strides[axis] *= x.shape()[axis] == 1 ? 0 : 1;
  return x.strided(shape, strides, 0);
}

Tensor as_half_if_exact(const Tensor& scales) {
  const Tensor half = scales.cast(DType::float16);
  return half.cast(scales.dtype()) == scales ? half : scales;
}

struct Compressed {
  Node* multiply;
  Ints shape;  // of its result
  BlockedTensor tensor;

  bool has_groups() const { return tensor.scales.shape()[tensor.axis] > 1; }
};

// Weights with one axis along which the scales do not change: a matrix with a scale for each channel, or a tensor with
// an axis of groups before that axis, which a Reshape then joins to it.
std::optional<Compressed> compressed_weights_of(Node& multiply) {
  if (multiply.outputs.size() != 1 || !layer_behind(multiply.output(), "Multiply", 2)) return std::nullopt;
  const Node* subtract = layer_behind(multiply.input(0), "Subtract", 2);
  const Tensor codes = constant_behind(subtract ? subtract->input(0) : multiply.input(0));
  if (!is_integer(codes.dtype()) || byte_size(codes.dtype()) != 1 || codes.count() == 0) return std::nullopt;
  const Tensor scales = aligned_with(codes, constant_behind(multiply.input(1)));
  const Tensor zero_points =
      aligned_with(codes, subtract ? constant_behind(subtract->input(1)) : Tensor::scalar(DType::uint8, 0));
  if (scales.dtype() != DType::float32 || !zero_points) return std::nullopt;

  Ints axes = axis_range(0, codes.rank());
  std::erase_if(axes, [&](int64_t axis) { return scales.shape()[axis] == codes.shape()[axis]; });
  if (axes.size() != 1 || zero_points.shape()[axes[0]] != 1) return std::nullopt;
  int axis = static_cast<int>(axes[0]);
  const int64_t block_size = codes.shape()[axis];
  Ints joined = codes.shape();
  Ints blocks = scales.shape();
  if (codes.rank() > 2) {
    const Node* reshape = multiply.output().only_user();
    if (axis == 0 || !reshape || reshape->type != "Reshape") return std::nullopt;
    for (Ints* shape : {&joined, &blocks}) shape->erase(shape->begin() + axis);
    joined[--axis] *= block_size;
    if (reshape->outputs.size() != 1 || reshape->output().shape() != to_shape(joined)) return std::nullopt;
  } else if (codes.rank() != 2) {
    return std::nullopt;
  }
  return Compressed{&multiply,
                    codes.shape(),
                    {codes.reshaped(joined), as_half_if_exact(scales).reshaped(blocks),
                     broadcast_to(zero_points, scales.shape()).reshaped(blocks), axis, block_size}};
}

// Writing.

Value widened_to(Lowering& b, const Tensor& integers, DType dtype) {
  return emit_convert(b, block_constant(b, integers), integers.type().with_dtype(dtype));
}

Outcome lower_decompression(Lowering& b, const DequantizeBlocks& op, const Node&) {
  const BlockWeights& weights = op.weights;
  const DType dtype = is_float(weights.zero_points().dtype()) ? DType::float32 : weights.scales().dtype();
  const Ints matrix{weights.rows(), weights.blocks() * weights.block_size()};
  const bool has_groups = weights.blocks() > 1;
  const Ints column = has_groups ? Ints{weights.rows(), weights.blocks(), 1} : Ints{weights.rows(), 1};

  const Tensor codes = weights.is_symmetric() ? weights.signed_codes() : weights.codes();
  Value x = widened_to(b, has_groups ? codes : codes.reshaped(matrix), dtype);
  if (!weights.is_symmetric()) {
    const Tensor zeros = weights.zero_points().reshaped(column);
    const Value operand = is_float(zeros.dtype()) ? b.constant(zeros) : widened_to(b, zeros.cast(codes.dtype()), dtype);
    x = emit_broadcasting(b, {"Subtract"}, {x, operand}, x.type());
  }
  x = emit_broadcasting(b, {"Multiply"}, {x, block_constant(b, weights.scales().cast(dtype).reshaped(column))},
                        x.type());
  return b.slice(b.cast(b.reshape(x, to_shape(matrix)), DType::float32), 1, 0, weights.columns());
}

Value padded_matrix(Lowering& b, const BlockWeights& weights) {
  return b.add(DequantizeBlocks{with_padding_as_columns(weights)}, Values{});
}

Outcome lower_product(Lowering& b, const BlockMatMul& op, const Node& n) {
  const Value x = padded_to_whole_blocks(b, n.input(0), op.weights);
  const Value product = emit(b, {"MatMul"}, {x, b.cast(padded_matrix(b, op.weights), x.dtype())}, n.output().type(),
                             {{"transpose_a", false}, {"transpose_b", true}});
  product.data().extras.set({kRoundsInput, op.rounding != InputRounding::none});
  return n.optional_input(1) ? b.plus(product, n.input(1)) : product;
}

Outcome lower_lookup(Lowering& b, const BlockGather& op, const Node& n) {
  const Value rows = b.add(Gather{.wraps = op.wraps}, {padded_matrix(b, op.weights), n.input(0)});
  return b.slice(rows, -1, 0, op.weights.columns());
}

}  // namespace

void import_compressed_weights(Model& model) {
  const std::string option = prefixed(metadata_key::kRuntimeInfo, "runtime_options/DYNAMIC_QUANTIZATION_GROUP_SIZE");
  const bool may_round = value_of(read_metadata(model), option) != "0";
  for_each_graph(model.graph, [&](Graph& graph) {
    std::vector<Compressed> found;
    bool has_quantized_activations = false;
    for (Node* node : graph.nodes()) {
      has_quantized_activations |= node->type == "FakeQuantize";
      if (std::optional<Compressed> each = compressed_weights_of(*node)) found.push_back(std::move(*each));
    }
    // A scale for each channel is also what integer layers have, so it counts only among compressed weights.
    const auto is_compressed = [](const Compressed& each) {
      return each.has_groups() || is_four_bit(each.tensor.codes.dtype());
    };
    if (has_quantized_activations || std::ranges::none_of(found, is_compressed)) {
      std::erase_if(found, [](const Compressed& each) { return !each.has_groups(); });
    }
    int64_t count = 0;
    for (const Compressed& each : found) count += each.tensor.codes.count();
    const auto rounding = may_round && count >= kFewestWeightsToRound ? InputRounding::per_block : InputRounding::none;
    for (const Compressed& each : found) {
      Builder b;
      b.supersede(graph, *each.multiply,
                  {b.reshape(dequantized_blocks(b, each.tensor, rounding), to_shape(each.shape))});
    }
  });
}

std::vector<LoweringPattern> compressed_weight_patterns() {
  return with_plain_block_patterns({lowering_pattern<BlockMatMul, lower_product>(),
                                    lowering_pattern<BlockGather, lower_lookup>(),
                                    lowering_pattern<DequantizeBlocks, lower_decompression>()});
}

std::optional<bool> allows_rounded_inputs(const Graph& graph) {
  std::optional<bool> is_allowed;
  for_each_node(graph, [&](const Node& node) {
    if (node.type != "MatMul" || node.outputs.empty() || !node.output().data().extras.has(kRoundsInput)) return;
    is_allowed = is_allowed.value_or(true) && node.output().data().extras.flag(kRoundsInput);
  });
  return is_allowed;
}

}  // namespace opfit::openvino

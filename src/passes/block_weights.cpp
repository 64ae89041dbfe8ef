#include "passes/block_weights.h"

#include <algorithm>

#include "ops/block_quantized.h"

namespace opfit {
namespace {

struct Matrix {
  const DequantizeBlocks* op = nullptr;
  bool is_transposed = false;
};

// Looks through Transposes, and through Casts between floats, which say only how a file stores its weights.
Matrix block_matrix_behind(Value x) {
  bool is_transposed = false;
  while (x.rank() == 2 && x.is_float()) {
    if (const auto* op = x.made_by<DequantizeBlocks>()) return {op, is_transposed};
    if (const auto* transpose = x.made_by<Transpose>()) {
      is_transposed = is_transposed == transpose->perm.is_identity();
    } else if (!x.made_by<Cast>()) {
      break;
    }
    x = x.producer()->input(0);
  }
  return {};
}

Outcome fuse_product(Builder& b, const MatMul& op, const Node& n) {
  const Matrix matrix = block_matrix_behind(n.input(1));
  if (!matrix.op || matrix.is_transposed == op.transpose_b || n.output().is_quantized()) return Outcome::no_match();
  Values inputs = n.inputs;
  inputs.erase(inputs.begin() + 1);
  if (!std::ranges::all_of(inputs, &Value::is_float)) return Outcome::no_match();
  const int rank = inputs[0].rank();
  if (op.transpose_a) inputs[0] = b.transpose(inputs[0], Perm::swapping(rank, rank - 2, rank - 1));
  return b.add(BlockMatMul{matrix.op->weights, matrix.op->rounding}, inputs);
}

Outcome fuse_lookup(Builder& b, const Gather& op, const Node& n) {
  const Matrix matrix = block_matrix_behind(n.input(0));
  if (!matrix.op || matrix.is_transposed || op.axis != 0 || op.batch_dims != 0) return Outcome::no_match();
  return b.cast(b.add(BlockGather{matrix.op->weights, op.wraps}, n.input(1)), n.output().dtype());
}

Outcome fuse_bias(Builder& b, const Binary& op, const Node& n) {
  for (size_t side = 0; side < 2 && op.fn == BinaryFn::add; ++side) {
    const Value product = n.input(side);
    const Value bias = n.input(1 - side);
    if (!product.made_by<BlockMatMul>() || !product.only_user() || product.producer()->inputs.size() > 1) continue;
    if (!bias.is_constant() || bias.dtype() != product.dtype() || n.output().type() != product.type()) continue;
    if (bias.rank() == 0 || bias.dim(-1) != product.dim(-1) || bias.type().count() != product.dim(-1)) continue;
    return b.add(product.producer()->op, {product.producer()->input(0), b.reshape(bias, {-1})});
  }
  return Outcome::no_match();
}

Tensor real_when_read(const BlockWeights& weights) {
  return Tensor::deferred({DType::float32, {weights.rows(), weights.columns()}}, [weights] { return weights.real(); });
}

Value with_weights(Builder& b, const Node& node, Value weights) {
  if (const auto* lookup = node.as<BlockGather>())
    return b.add(Gather{.wraps = lookup->wraps}, {weights, node.input(0)});
  if (!node.as<BlockMatMul>()) return weights;
  Values inputs = node.inputs;
  inputs.insert(inputs.begin() + 1, b.cast(weights, inputs[0].dtype()));
  return b.add(MatMul{.transpose_b = true}, inputs);
}

}  // namespace

Rules block_weight_rules() {
  return {rule<MatMul, fuse_product>(), rule<Gather, fuse_lookup>(), rule<Binary, fuse_bias>()};
}

Value with_float_weights(Builder& b, const Node& node) {
  return with_weights(b, node, b.constant(real_when_read(*block_weights_of(node.op))));
}

void dequantize_block_weights(Graph& graph) {
  for_each_graph(graph, [](Graph& each) {
    std::vector<std::pair<BlockWeights, Value>> done;
    for (Node* node : each.nodes()) {
      const BlockWeights* weights = node->erased ? nullptr : block_weights_of(node->op);
      if (!weights) continue;
      auto same = std::ranges::find(done, *weights, &std::pair<BlockWeights, Value>::first);
      if (same == done.end()) same = done.emplace(same, *weights, each.add_constant(real_when_read(*weights)));
      Builder b;
      b.apply(each, *node, with_weights(b, *node, same->second));
    }
  });
}

}  // namespace opfit

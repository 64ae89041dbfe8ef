#include "quantize/matrices.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ops/block_quantized.h"
#include "ops/builder.h"
#include "quantize/matrix_inputs.h"

namespace opfit {
namespace {

// Ordinary matrices get 0.005 to 0.01 in 4 bits. Those above this have weights that a float16 scale cannot cover.
constexpr double kMostNoise = 0.05;

// A smaller table may hold something other than embeddings, such as the sines and cosines of positions.
constexpr double kLargeTable = 0.1;  // of all weights

// A shorter row, with its scale and padded to a runtime's smallest block, can take more room than its floats.
constexpr int64_t kShortestRow = 16;

// An output layer with this many rows scores a vocabulary.
constexpr int64_t kFewestWords = 8192;

struct Use {
  Graph* graph;
  Node* node;
};

struct Matrix {
  WeightMatrix values;
  std::vector<Use> uses;
  bool may_have_four_bits = false;
  std::optional<BlockWeights> rounded;  // in 4 bits
  double noise = 0;                     // of its 4-bit form

  double size() const { return static_cast<double>(values.stored.count()); }
  const Node* product() const {
    const auto found = std::ranges::find_if(uses, [](const Use& use) { return use.node->as<MatMul>() != nullptr; });
    return found == uses.end() ? nullptr : found->node;
  }
};

double total_size(const std::vector<Matrix>& matrices) {
  double total = 0;
  for (const Matrix& matrix : matrices) total += matrix.size();
  return total;
}

std::optional<WeightMatrix> matrix_of(const Node& node) {
  const auto is_matrix = [](Value x) { return is_large_float_constant(x) && x.rank() == 2; };
  if (const auto* product = node.as<MatMul>(); product && !product->transpose_a && is_matrix(node.input(1))) {
    return WeightMatrix{node.input(1).constant(), !product->transpose_b};
  }
  const auto* lookup = node.as<Gather>();
  if (lookup && lookup->axis == 0 && lookup->batch_dims == 0 && is_matrix(node.input(0))) {
    return WeightMatrix{node.input(0).constant()};
  }
  return std::nullopt;
}

std::vector<Matrix> find_matrices(const std::vector<Graph*>& graphs, const WeightScheme& scheme) {
  std::vector<Matrix> matrices;
  std::multimap<size_t, size_t> by_fingerprint;
  const auto add = [&](const WeightMatrix& values, Use use) {
    const size_t fingerprint = values.fingerprint();
    for (auto [each, end] = by_fingerprint.equal_range(fingerprint); each != end; ++each) {
      if (Matrix& known = matrices[each->second]; known.values == values) return known.uses.push_back(use);
    }
    by_fingerprint.emplace(fingerprint, matrices.size());
    matrices.push_back({.values = values, .uses = {use}});
  };
  for (Graph* entry : graphs) {
    for_each_graph(*entry, [&](Graph& graph) {
      for (Node* node : graph.nodes()) {
        const std::optional<WeightMatrix> values = matrix_of(*node);
        if (values && values->columns() >= kShortestRow && !scheme.keeps_float(*node)) add(*values, {&graph, node});
      }
    });
  }
  return matrices;
}

// Whether the layer's result becomes an output without being mixed with another activation, as logits do.
bool is_output_layer(const Node& layer) {
  for (Value x = layer.output(); !x.is_output();) {
    const Node* next = x.only_user();
    if (next == nullptr || next->as<MatMul>() || next->outputs.size() != 1) return false;
    if (!std::ranges::all_of(next->inputs, [&](Value input) { return input == x || is_weights(input); })) return false;
    x = next->output();
  }
  return true;
}

// Marks the matrices that may have 4 bits.
void choose_candidates(std::vector<Matrix>& matrices, const WeightScheme& scheme) {
  const double total = total_size(matrices);
  for (Matrix& matrix : matrices) {
    if (scheme.bits != 4 || matrix.values.columns() % kBlockSize != 0) continue;
    if (const Node* product = matrix.product()) {
      // No later layer averages out the output layer's errors, and without zero points they are too large.
      matrix.may_have_four_bits = scheme.zero_points || !is_output_layer(*product);
    } else {
      matrix.may_have_four_bits = matrix.size() >= kLargeTable * total;
    }
  }
}

MatrixInputs measure_inputs(const Graph& graph, const std::vector<Matrix>& matrices, const CalibrationData& data) {
  if (data.count == 0) return {};
  std::vector<const Node*> layers;
  for (const Matrix& matrix : matrices) {
    for (const Use& use : matrix.uses) {
      const bool is_wanted = use.graph == &graph && use.node == matrix.product() && matrix.may_have_four_bits;
      if (is_wanted) layers.push_back(use.node);
    }
  }
  return {graph, layers, data};
}

// The share of all weights that may keep 8 bits because they are sensitive. Each 1% adds about 0.7% to the file.
double protected_share(bool is_calibrated, bool has_zero_points) {
  if (is_calibrated) return 0.15;  // whoever brings data wants accuracy most
  return has_zero_points ? 0.01 : 0.05;
}

// Drops the 4-bit form of the matrices where 8 bits remove the most noise for each added byte.
void protect_sensitive(std::vector<Matrix>& matrices, double share) {
  std::vector<Matrix*> candidates;
  double budget = share * total_size(matrices);
  for (Matrix& matrix : matrices) {
    if (matrix.rounded && matrix.noise > 0) candidates.push_back(&matrix);
  }
  std::ranges::stable_sort(candidates, std::greater(), [](const Matrix* each) { return each->noise / each->size(); });
  for (Matrix* matrix : candidates) {
    budget -= matrix->size();
    if (budget < 0) return;
    matrix->rounded.reset();
  }
}

// Rounding a whole row of inputs with one scale is fastest, and good enough for most layers.
InputRounding rounding_for(const Node& layer, const BlockWeights& weights, const WeightScheme& scheme) {
  if (!scheme.rounds_inputs) return InputRounding::none;
  // A few channels of a language model's last state can be hundreds of times the rest, as in GPT-2.
  if (weights.rows() >= kFewestWords && is_output_layer(layer)) return InputRounding::per_block;
  const Value x = layer.input(0);
  // Queries, keys and values come from one input, and a softmax magnifies its errors. Next to those of 4-bit weights,
  // they do not count.
  const auto is_product = [](const Node* user) { return user->as<MatMul>() || user->as<BlockMatMul>(); };
  const bool feeds_attention = scheme.bits == 8 && std::ranges::count_if(x.users(), is_product) >= 3;
  return feeds_attention || is_gated(x) ? InputRounding::per_block : InputRounding::per_row;
}

Value on_blocks(Builder& b, const Node& node, const BlockWeights& weights, const WeightScheme& scheme) {
  if (const auto* lookup = node.as<Gather>()) return b.add(BlockGather{weights, lookup->wraps}, node.input(1));
  Values inputs{node.input(0)};
  if (const Value bias = node.optional_input(2)) inputs.push_back(bias);
  return b.add(BlockMatMul{weights, rounding_for(node, weights, scheme)}, inputs);
}

}  // namespace

WeightSummary quantize_matrices(const std::vector<Graph*>& graphs, const WeightScheme& scheme,
                                const CalibrationData& data) {
  std::vector<Matrix> matrices = find_matrices(graphs, scheme);
  choose_candidates(matrices, scheme);
  const MatrixInputs inputs = measure_inputs(*graphs.front(), matrices, data);
  WeightSummary summary{.samples = inputs.samples_used()};

  engine::ThreadPool threads(0);
  size_t done = 0;
  Value last_input;  // which neighbours often share, as queries, keys and values do
  InputModel input;
  for (Matrix& matrix : matrices) {
    if (data.progress) data.progress("rounding weights", ++done, matrices.size());
    if (!matrix.may_have_four_bits) continue;
    const Node* product = matrix.product();
    const Value x = product ? product->input(0) : Value();
    if (std::exchange(last_input, x) != x) input = product ? inputs.of(*product) : InputModel();
    std::optional<FourBitMatrix> rounded = round_to_four_bits(matrix.values, input, scheme.zero_points, threads);
    if (!rounded) continue;
    matrix.noise = rounded->noise;
    if (matrix.noise <= kMostNoise) matrix.rounded = std::move(rounded->weights);
  }
  protect_sensitive(matrices, protected_share(summary.samples > 0, scheme.zero_points));

  for (Matrix& matrix : matrices) {
    const auto weights = matrix.rounded ? matrix.rounded : round_to_eight_bits(matrix.values, threads);
    if (!weights) continue;
    (weights->bits() == 4 ? summary.in_four_bits : summary.in_eight_bits) += matrix.values.stored.count();
    for (const auto& [graph, node] : matrix.uses) {
      Builder b;
      b.apply(*graph, *node, on_blocks(b, *node, *weights, scheme));
    }
  }
  for (Graph* graph : graphs) graph->prune();
  return summary;
}

}  // namespace opfit

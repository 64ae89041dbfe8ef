#include "passes/layout/propagation.h"

#include <algorithm>

#include "passes/layout/axes.h"
#include "passes/match.h"
#include "passes/quantization_facts.h"

namespace opfit {
namespace {

bool is_dense_layer(const Node& node) {
  const auto* op = node.as<MatMul>();
  return op != nullptr && !op->transpose_a && is_weights(node.input(1)) && node.input(1).rank() == 2;
}

std::optional<Propagation> propagation_through(const Node& node, const Perm& perm) {
  if (!node.is_core() || !node.bodies.empty() || node.inputs.empty()) return std::nullopt;
  const int rank = perm.rank();
  const auto has_rank = [&](Value x) { return x.rank() == rank; };
  if (!std::ranges::all_of(std::span(node.inputs).first(data_input_count(node)), has_rank) ||
      !std::ranges::all_of(node.outputs, has_rank)) {
    return std::nullopt;
  }
  if (is_dense_layer(node))
    return perm[rank - 1] == rank - 1 ? std::optional(Propagation{node.op, perm, perm}) : std::nullopt;
  const std::optional<Op> op = node.op.permuted(perm, node.input_types());
  if (!op) return std::nullopt;
  // Formats support these ops on the last axis only. On any other, lowering would add the two Transposes back.
  const bool is_pinned = (node.as<Softmax>() || node.as<TopK>()) && !is_off_last_axis(node.op, rank);
  if (is_pinned && is_off_last_axis(*op, rank)) return std::nullopt;
  return Propagation{*op, perm, perm};
}

bool treats_all_elements_alike(const Node& n) {
  const bool pointwise = n.as<Unary>() || n.as<Clip>() || only_recodes(n);
  return pointwise && !n.output().quantization().is_per_axis();
}

// The dense layer that is the only user of x, perhaps after pointwise ops, if its weights can be reordered: no other
// layer uses them, and they are not quantized along the input axis.
Node* dense_layer_after(Value x) {
  while (is_used_once(x) && treats_all_elements_alike(*x.users()[0])) x = x.users()[0]->output();
  Node* user = is_used_once(x) ? x.users()[0] : nullptr;
  if (user == nullptr || !is_dense_layer(*user) || user->input(0) != x) return nullptr;
  const Value weights = user->input(1);
  if (!is_used_once(weights)) return nullptr;
  const Value stored = weights.is_constant() ? weights : source_of(weights);
  return stored.quantization().axis == (user->as<MatMul>()->transpose_b ? 1 : 0) ? nullptr : user;
}

// The first of the axes that a Reshape flattens into its last, if the permutation leaves all others in their order.
std::optional<int64_t> first_flattened_axis(const Shape& from, const Shape& to, const Perm& perm) {
  const std::vector<AxisGroup> groups = axis_groups(from, to);
  if (groups.empty() || groups.back().to != Ints{std::ssize(to) - 1}) return std::nullopt;
  const Ints order = order_of_elements(from, perm);
  const Ints old_order = order_of_elements(from, Perm::identity(perm.rank()));
  if (!std::equal(order.begin(), order.end() - std::ssize(groups.back().from), old_order.begin())) return std::nullopt;
  const int64_t first = groups.back().from[0];
  return is_known(Shape(from.begin() + first, from.end())) ? std::optional(first) : std::nullopt;
}

void reorder_weights(Graph& graph, const Node& flatten, const Propagation& propagation) {
  Shape row = flatten.input(0).shape();
  std::fill_n(row.begin(), first_flattened_axis(row, flatten.output().shape(), propagation.in).value(), 1);
  const Value weights = propagation.dense->input(1);
  const bool by_rows = propagation.dense->as<MatMul>()->transpose_b;
  Ints axes = propagation.in.axes();
  if (by_rows) {
    for (int64_t& axis : axes) ++axis;
  }
  axes.insert(by_rows ? axes.begin() : axes.end(), by_rows ? 0 : propagation.in.rank());
  row.insert(by_rows ? row.begin() : row.end(), weights.dim(by_rows ? 0 : 1));

  Builder b;
  b.set_sources(propagation.dense->sources);
  const Value reordered = b.reshape(b.transpose(b.reshape(weights, row), Perm(axes)), weights.shape());
  reordered.data().name = weights.name();
  b.prepend_to(graph);
  graph.set_input(*propagation.dense, 1, reordered);
}

}  // namespace

bool is_off_last_axis(const Op& op, int rank) {
  if (const auto* softmax = op.as<Softmax>()) return softmax->axis != rank - 1;
  if (const auto* top = op.as<TopK>()) return top->axis != rank - 1;
  const auto* normalize = op.as<Normalize>();
  return normalize != nullptr && normalize->axes.size() == 1 && normalize->axes[0] != rank - 1;
}

size_t data_input_count(const Node& node) {
  if (is_dense_layer(node)) return 1;
  if (node.as<Conv>() || node.as<ConvTranspose>()) return 2;  // weights follow the layout, and a bias has none
  return std::min<size_t>(node.inputs.size(), node.op.traits().data_inputs);
}

std::optional<Propagation> propagate_from_input(const Node& node, const Perm& in) {
  const auto* reshape = node.as<Reshape>();
  if (reshape == nullptr) return propagation_through(node, in);
  const Value x = node.input(0);
  if (x.quantization().is_per_axis()) return std::nullopt;
  if (const std::optional<Perm> out = carried_across(x.shape(), reshape->shape, in)) {
    return Propagation{Reshape{out->apply(reshape->shape)}, in, *out};
  }
  Node* dense = dense_layer_after(node.output());
  if (dense == nullptr || !first_flattened_axis(x.shape(), reshape->shape, in)) return std::nullopt;
  return Propagation{node.op, in, Perm::identity(node.output().rank()), dense};
}

std::optional<Propagation> propagate_from_output(const Node& node, const Perm& out) {
  const auto* reshape = node.as<Reshape>();
  if (reshape == nullptr) return propagation_through(node, out);
  const std::optional<Perm> in = carried_across(reshape->shape, node.input(0).shape(), out);
  if (!in || node.input(0).quantization().is_per_axis()) return std::nullopt;
  return Propagation{Reshape{out.apply(reshape->shape)}, *in, out};
}

void apply_propagation(Graph& graph, Node& node, const Propagation& propagation) {
  if (propagation.dense != nullptr) reorder_weights(graph, node, propagation);
  Builder b;
  Values inputs = node.inputs;
  for (size_t i = 0; i < data_input_count(node); ++i) inputs[i] = transposed(b, inputs[i], propagation.in);
  Encoding encoding = node.result_encoding();
  encoding.quantization = permuted(encoding.quantization, propagation.out);
  Values results = b.add_all(propagation.op, inputs, encoding);
  // Keeps the node's source layers. Otherwise it would inherit those of a cancelled Transpose, and of the layers before
  // it.
  if (Node* made = results[0].producer(); made && made->sources.empty()) made->sources = node.sources;
  for (size_t i = 0; i < results.size(); ++i) {
    // Names the new node's output itself: the Transposes around it mostly cancel, and a name on them would be lost.
    std::string& name = results[i].data().name;
    if (name.empty() && !node.output(i).is_output()) name = node.output(i).name();
    results[i] = transposed(b, results[i], propagation.out.inverse());
  }
  b.replace(graph, node, results);
}

}  // namespace opfit

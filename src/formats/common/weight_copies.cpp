#include "formats/common/weight_copies.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "formats/common/block_weights.h"
#include "ops/shared_weights.h"

namespace opfit {
namespace {

constexpr int kHighestPermutedRank = 5;

struct Constant {
  Graph* graph;
  Value value;
};

// A hash that does not depend on the order of the elements.
uint64_t unordered_hash(Bytes bytes, size_t size) {
  uint64_t sum = 0;
  for (size_t at = 0; at < bytes.size(); at += size) {
    const auto ends = static_cast<uint64_t>(bytes[at]) << 8 | static_cast<uint64_t>(bytes[at + size - 1]);
    sum += ends * ends * ends;
  }
  return sum;
}

// The parts of block-quantized weights are never transposed, so their first bytes tell them apart.
uint64_t hash_of(Value x) {
  constexpr size_t kFirstBytes = 4096;
  const Bytes bytes = x.constant().bytes();
  return unordered_hash(is_block_constant(x) ? bytes.first(std::min(bytes.size(), kFirstBytes)) : bytes,
                        byte_size(x.dtype()));
}

bool have_same_bytes(const Tensor& a, const Tensor& b) {
  return a.shares_elements_with(b) || std::memcmp(a.bytes().data(), b.bytes().data(), a.byte_count()) == 0;
}

// Calls `visit` with each constant that may be a copy of shared weights, and with the earlier constants that may hold
// the same elements in some order. `visit` returns whether it was a copy. The initial values of state are skipped.
void for_each_candidate(Model& model, const std::function<bool(const Constant&, const std::vector<Constant>&)>& visit) {
  const Ints counts = shared_weight_counts(model);
  std::map<std::tuple<DType, int64_t, uint64_t>, std::vector<Constant>> originals;
  const auto visit_graph = [&](Graph& graph) {
    ValueSet seen;
    Values inputs;
    for (const Node* node : graph.nodes()) {
      inputs = node->inputs;  // a copy, since `visit` may replace them
      for (const Value x : inputs) {
        if (!x || !x.is_constant() || x.dtype() == DType::opaque || x.is_output()) continue;
        const int64_t count = x.constant().count();
        if (is_block_constant(x) ? count < kFewestSharedWeights : !std::ranges::binary_search(counts, count)) continue;
        if (!seen.insert(x).second || std::ranges::any_of(x.users(), &Node::has_effects)) continue;
        std::vector<Constant>& alike = originals[{x.dtype(), count, hash_of(x)}];
        if (!visit({&graph, x}, alike)) alike.push_back({&graph, x});
      }
    }
  };
  for_each_graph(model.graph, visit_graph);
  for (const Body& entry_graph : model.entry_points) for_each_graph(*entry_graph.graph, visit_graph);
}

Ints without_ones(Ints shape) {
  std::erase(shape, 1);
  return shape;
}

// The permutation that transposes `original` into the elements of `copy`, if there is one.
std::optional<Perm> order_that_gives(const Tensor& original, const Tensor& copy) {
  if (have_same_bytes(original, copy)) return Perm::identity(original.rank());
  Ints axes = axis_range(0, original.rank());
  while (original.rank() <= kHighestPermutedRank && std::ranges::next_permutation(axes).found) {
    const Perm perm(axes);
    if (without_ones(perm.apply(original.shape())) != without_ones(copy.shape())) continue;
    if (have_same_bytes(original.transposed(perm), copy)) return perm;
  }
  return std::nullopt;
}

// Whether replacing `copy` by `derived` leaves every legal user of `copy` legal.
bool may_stand_in(Value derived, Value copy, const LowerOptions& options) {
  return !options.why_illegal || std::ranges::all_of(copy.users(), [&](const Node* user) {
    Node changed = *user;
    std::ranges::replace(changed.inputs, copy, derived);
    return !options.why_illegal(changed) || options.why_illegal(*user);
  });
}

// OpenVINO would fuse the Transpose of a square matrix into its MatMul, and then reuse the weights that it packed for
// the other orientation. An extra leading axis prevents the fusion.
Value transposed(Builder& b, Value x, const Perm& perm, const Format& format, const LowerOptions& options) {
  const std::string_view gap = format.exporter->square_transpose_gap;
  if (gap.empty() || !options.has_gap(gap) || perm.apply(x.shape()) != x.shape()) {
    return b.add_verbatim(Transpose{perm}, {x})[0];
  }
  Shape shape{1};
  Ints axes{0};
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(x.dim(axis));
    axes.push_back(perm.axes()[axis] + 1);
  }
  return b.add_verbatim(Transpose{Perm(axes)}, b.add_verbatim(Reshape{shape}, {x}))[0];
}

bool derive(const Constant& copy, const Constant& original, const Perm& perm, const Format& format,
            const LowerOptions& options) {
  Builder b;
  b.set_sources(copy.value.users().front()->sources);
  // After lowering, other nodes hold the scales. Those left in the type would only block the Transpose or Reshape.
  ValueData& stored = original.value.data();
  stored.constant = stored.constant.with_quantization({});
  stored.type = stored.constant.type();
  Value x = original.graph == copy.graph ? original.value : b.constant(stored.constant, stored.name);
  if (!perm.is_identity()) x = transposed(b, x, perm, format, options);
  if (x.shape() != copy.value.shape()) x = b.add_verbatim(Reshape{copy.value.shape()}, {x})[0];
  for (const Node* node : b.nodes_for({x})) {
    if (why_not_lowered(*node, format, options)) return false;
  }
  if (!may_stand_in(x, copy.value, options)) return false;
  b.prepend_to(*copy.graph);
  copy.graph->replace_uses(copy.value, x);
  return true;
}

}  // namespace

void merge_weight_copies(Model& model) {
  for_each_candidate(model, [](const Constant& copy, const std::vector<Constant>& earlier) {
    Tensor& own = copy.value.data().constant;
    for (const Constant& original : earlier) {
      const Tensor& first = original.value.constant();
      if (!have_same_bytes(first, own)) continue;
      own = first.with_quantization({}).reshaped(own.shape()).with_quantization(own.quantization());
      if (original.graph != copy.graph || original.value.type() != copy.value.type()) continue;
      copy.graph->replace_uses(copy.value, original.value);
      return true;
    }
    return false;
  });
}

bool derive_weight_copies(Model& model, const Format& format, const LowerOptions& options) {
  bool has_derived = false;
  for_each_candidate(model, [&](const Constant& copy, const std::vector<Constant>& earlier) {
    // Where scales are part of the types, integer kernels and accelerators need their weights as constants.
    if (!is_computable(copy.value.dtype())) return false;
    if (format.quantizes_in_types && (copy.value.is_quantized() || options.why_illegal)) return false;
    for (const Constant& original : earlier) {
      const std::optional<Perm> perm = order_that_gives(original.value.constant(), copy.value.constant());
      if (!perm || (format.quantizes_in_types && original.value.is_quantized())) continue;
      const bool needs_nodes = !perm->is_identity() || (!format.exporter->shares_reshaped_weights &&
                                                        original.value.shape() != copy.value.shape());
      const bool is_derived = needs_nodes && derive(copy, original, *perm, format, options);
      has_derived = has_derived || is_derived;
      return is_derived || !needs_nodes;
    }
    return false;
  });
  return has_derived;
}

}  // namespace opfit

#include "quantize/channel_scaling.h"

#include "ops/builder.h"
#include "ops/shared_weights.h"
#include "quantize/ranges.h"
#include "quantize/weights.h"

namespace opfit {

bool keeps_channels(const Node& n) {
  if (!n.is_core() || n.outputs.size() != 1 || n.inputs.size() != 1) return false;
  const Value x = n.input(0);
  const int last = x.rank() - 1;
  if (n.output().rank() == 0 || n.output().dim(-1) != x.dim(-1)) return false;
  if (const auto* op = n.as<Pool>()) return op->channels_last;
  if (const auto* op = n.as<Resize>()) return op->channels_last;
  if (const auto* op = n.as<Pad>()) return op->value == 0;
  if (const auto* op = n.as<Slice>()) return op->ranges[last].covers(x.dim(-1));
  if (const auto* op = n.as<Transpose>()) return op->perm[last] == last;
  if (const auto* op = n.as<Reduce>()) return op->fn != ReduceFn::prod;
  return n.as<Reshape>() != nullptr;
}

bool is_homogeneous(const Node& n) {
  if (const auto* op = n.as<Clip>()) return op->low == 0 && op->high > 0;
  if (const auto* op = n.as<Unary>()) return op->fn == UnaryFn::leaky_relu;
  const auto* op = n.as<Binary>();
  return op != nullptr && op->fn == BinaryFn::prelu && n.input(1).is_constant() &&
         n.input(0).shape() == n.output().shape();
}

bool has_own_weights(const Node& n) { return Weights::belong_to(n) && !is_shared(n.input(1)); }

bool reads_with_weights(const Node& n, Value x) { return has_own_weights(n) && n.input(0) == x; }

Floats inverses(Floats factors) {
  for (float& factor : factors) factor = 1 / factor;
  return factors;
}

void divide_readers(Graph& graph, const std::vector<Node*>& readers, const Floats& factors) {
  for (Node* reader : readers) {
    Weights weights(*reader);
    weights.scale_inputs(inverses(factors));
    weights.store(graph, *reader);
  }
}

void multiply_maker(Graph& graph, Node& node, const Floats& factors) {
  if (Weights::belong_to(node)) {
    Weights weights(node);
    weights.scale_outputs(factors);
    return weights.store(graph, node);
  }
  const size_t index = node.input(1).is_constant() ? 1 : 0;
  Builder b;
  const Value scaled = b.times(node.input(index), b.constant(Tensor::of_floats(factors)));
  graph.set_input(node, index, graph.add_constant(scaled.constant()));
}

const Statistics* channel_statistics(Value x, const Observations& seen) {
  const auto found = seen.find(x);
  return found != seen.end() && found->second.channels() > 1 && is_quantizable(found->second) ? &found->second
                                                                                              : nullptr;
}

Floats reaches(const Statistics& seen) {
  Floats reach;
  for (size_t c = 0; c < seen.channels(); ++c) reach.push_back(seen.reach(c));
  return reach;
}

}  // namespace opfit

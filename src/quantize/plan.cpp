#include "quantize/plan.h"

#include <algorithm>

#include "passes/match.h"
#include "quantize/calibrate.h"
#include "quantize/fragile.h"
#include "quantize/wide_forms.h"

namespace opfit {
namespace {

template <class T>
bool is_one_of(T value, std::initializer_list<T> choices) {
  return std::find(choices.begin(), choices.end(), value) != choices.end();
}

// The layers that ONNX Runtime has QLinear kernels for.
bool is_cheap_in_integers(const Node& n) {
  using U = UnaryFn;
  if (const auto* op = n.as<Unary>()) return is_one_of(op->fn, {U::sigmoid, U::silu, U::leaky_relu});
  if (const auto* op = n.as<Binary>()) return is_one_of(op->fn, {BinaryFn::add, BinaryFn::mul});
  if (const auto* op = n.as<Reduce>())
    return op->fn == ReduceFn::mean && op->axes.size() + 2 == n.output().shape().size();
  return n.as<Clip>() || passes_values(n);
}

bool has_integer_kernel(const Node& n, const Scheme& scheme) {
  using U = UnaryFn;
  using B = BinaryFn;
  const bool is_function = n.as<Unary>() || n.as<Binary>() || n.as<Normalize>() || n.as<Lrn>();
  if (scheme.has_any_function && is_function && n.output().is_float()) return true;
  if (const auto* op = n.as<Unary>()) {
    return is_one_of(op->fn, {U::sigmoid, U::silu, U::leaky_relu, U::tanh, U::hard_swish, U::gelu, U::gelu_tanh, U::abs,
                              U::exp, U::rsqrt, U::elu});
  }
  if (const auto* op = n.as<Binary>())
    return is_one_of(op->fn, {B::add, B::sub, B::mul, B::squared_difference, B::prelu, B::min, B::max});
  if (const auto* op = n.as<Reduce>()) return op->fn != ReduceFn::prod;
  return is_product(n) || n.as<Softmax>() || n.as<ArgReduce>() || n.as<Clip>() || passes_values(n);
}

bool has_usable_ranges(const Node& n, const Observations& seen) {
  const auto is_usable = [&](Value x) {
    if (!x.is_float()) return !x.is_quantized();
    if (is_activation(x)) return is_quantizable(seen.at(x));
    if (x.dtype() != DType::float32) return false;
    if (is_product(n)) return x.is_constant();
    return is_quantizable(Statistics::of_all(*known_values(x)));
  };
  const auto is_real = [](Value x) { return x.dtype() == DType::float32; };
  return std::any_of(n.inputs.begin(), n.inputs.end(), is_real) &&
         std::all_of(n.inputs.begin(), n.inputs.end(), is_usable) &&
         std::all_of(n.outputs.begin(), n.outputs.end(), is_usable);
}

// The sums, scalings and joins whose results reach nothing but outputs of rank 3, as a detector's candidates are.
std::unordered_set<const Node*> decoding_layers(const std::vector<Node*>& nodes) {
  std::unordered_set<const Node*> layers;
  for (auto next = nodes.rbegin(); next != nodes.rend(); ++next) {
    const Node& node = **next;
    const auto* op = node.as<Binary>();
    const bool is_arithmetic = op && is_one_of(op->fn, {BinaryFn::add, BinaryFn::sub, BinaryFn::mul});
    if (!is_arithmetic && !node.as<Concat>() && !node.as<Reshape>()) continue;
    const Value x = node.output();
    const bool only_decodes = std::ranges::all_of(x.users(), [&](const Node* user) { return layers.contains(user); });
    if (only_decodes && (!x.is_output() || x.rank() == 3)) layers.insert(&node);
  }
  return layers;
}

class Planner {
 public:
  Planner(const Graph& graph, const Observations& seen, const Scheme& scheme, const Quantizer::Lifted& lifted)
      : nodes_(graph.nodes()) {
    const std::unordered_set<const Node*> fragile = fragile_layers(nodes_, seen, scheme);
    for (const Node* node : nodes_) {
      if (!node->is_core() || !has_integer_kernel(*node, scheme) || (scheme.keep_float && scheme.keep_float(*node)))
        continue;
      if (fragile.contains(node)) continue;
      const auto own = lifted.find(node);
      const Width width = own == lifted.end() ? scheme.width : own->second;
      if (width != Width::float32 && has_usable_ranges(*node, seen)) possible_[node] = width;
    }
    for (const Node* node : scheme.widens_decoding ? decoding_layers(nodes_) : std::unordered_set<const Node*>()) {
      if (possible_.contains(node)) possible_[node] = Width::int16;
    }
    for (const Node* node : nodes_) {  // a fused activation gets the width of its layer
      const Node* clip = fused_clip(*node);
      if (clip == nullptr || !possible_.contains(clip)) continue;
      if (possible_.contains(node)) {
        possible_[clip] = possible_[node];
      } else if (is_product(*node)) {
        possible_.erase(clip);
      }
    }
  }

  Plan all() {
    for (const Node* node : nodes_) {
      if (!possible_.contains(node)) continue;
      // Rounding a value only to move it, between float layers, would gain nothing.
      const bool only_moves = passes_values(*node) && !leads_to_integers(node->output());
      const bool is_fed = std::any_of(node->inputs.begin(), node->inputs.end(), [&](Value x) {
        return plan_.rounded.contains(x) || (is_activation(x) && x.producer() == nullptr);
      });
      if (!only_moves || is_fed) choose(*node, true);
    }
    return plan_;
  }

  Plan convolutions() {
    for (const Node* node : nodes_) {
      if (!possible_.contains(node)) continue;
      if (is_product(*node)) {
        choose(*node, !node->as<MatMul>());
      } else if (is_cheap_in_integers(*node) && is_fed_integers(*node) &&
                 (is_fused(*node) || passes_values(*node) || leads_to_integers(node->output()))) {
        choose(*node, true);
      }
    }
    return plan_;
  }

  // Feature maps stay in 8 bits from one convolution to the next, which is what makes the runtime fast. The residual
  // stream of a transformer, which has no convolutions, stays float.
  Plan products() {
    for (const Node* node : nodes_) {
      if (possible_.contains(node) && is_product(*node)) choose(*node, false);
    }
    for (const Node* node : nodes_) {
      if (possible_.contains(node) && passes_values(*node) && is_fed_integers(*node)) choose(*node, true);
      if (possible_.contains(node) && is_residual_sum(*node)) choose(*node, false);
      for (const Value output : node->outputs) {
        if (is_activation(output) && !output.is_output() && is_feature_map(output)) plan_.rounded.insert(output);
      }
    }
    return plan_;
  }

 private:
  void choose(const Node& node, bool rounds_result) {
    plan_.widths[&node] = possible_.at(&node);
    const Node* clip = fused_clip(node);
    if (!rounds_result || (clip != nullptr && possible_.contains(clip))) return;
    for (const Value output : node.outputs) {
      if (is_activation(output)) plan_.rounded.insert(output);
    }
  }

  bool is_fused(const Node& node) const {
    const Node* before = node.as<Clip>() ? node.input(0).producer() : nullptr;
    return before && plan_.widths.contains(before) && fused_clip(*before) == &node && !before->as<MatMul>();
  }

  bool is_fed_integers(const Node& node) const {
    return is_fused(node) || std::all_of(node.inputs.begin(), node.inputs.end(),
                                         [&](Value x) { return !is_activation(x) || plan_.rounded.contains(x); });
  }

  bool leads_to_integers(Value x, int depth = 0) const {
    return depth < 12 && std::any_of(
                             x.users().begin(), x.users().end(),
                             [&](const Node* user) {
                               if (!possible_.contains(user)) return false;
                               if (is_product(*user)) return true;
                               return is_cheap_in_integers(*user) && leads_to_integers(user->output(), depth + 1);
                             });
  }

  // OpenVINO fuses a residual Add into its convolution only if both terms are quantized.
  bool is_residual_sum(const Node& node) const {
    const auto is_convolved = [&](Value x) { return x.made_by<Conv>() && plan_.widths.contains(x.producer()); };
    return binary_node(node.output(), BinaryFn::add) && std::ranges::any_of(node.inputs, is_convolved) &&
           std::ranges::all_of(node.inputs, [&](Value x) { return is_convolved(x) || plan_.rounded.contains(x); });
  }

  bool is_feature_map(Value x, int depth = 0) const {
    return depth < 4 && std::any_of(
                            x.users().begin(), x.users().end(),
                            [&](const Node* user) {
                              if (!possible_.contains(user)) return false;
                              if (user->as<Conv>()) return true;
                              const auto* pool = user->as<Pool>();
                              return pool != nullptr && pool->fn == PoolFn::max &&
                                     is_feature_map(user->output(), depth + 1);
                            });
  }

  std::vector<Node*> nodes_;
  std::unordered_map<const Node*, Width> possible_;
  Plan plan_;
};

}  // namespace

bool is_product(const Node& node) { return node.as<Conv>() || node.as<ConvTranspose>() || node.as<MatMul>(); }

bool is_an_input(Value x) {
  while (x.made_by<Transpose>() || x.made_by<Reshape>()) x = source_of(x);
  return x.producer() == nullptr;
}

bool passes_values(const Node& node) {
  if (!node.is_core()) return false;
  if (const auto* op = node.as<Binary>()) return op->fn == BinaryFn::min || op->fn == BinaryFn::max;
  if (const auto* op = node.as<Reduce>()) return op->fn == ReduceFn::min || op->fn == ReduceFn::max;
  if (const auto* op = node.as<Resize>()) return op->sampling != Sampling::cubic;
  return node.as<Pool>() || node.op.traits().category == OpCategory::movement;
}

const Node* fused_clip(const Node& node) {
  const auto* binary = node.as<Binary>();
  const bool fuses =
      is_product(node) || (binary && is_one_of(binary->fn, {BinaryFn::add, BinaryFn::sub, BinaryFn::mul}));
  const Node* user = fuses ? node.output().only_user() : nullptr;
  return user != nullptr && user->as<Clip>() ? user : nullptr;
}

Width Plan::width(const Node* node) const {
  const auto found = widths.find(node);
  return found == widths.end() ? Width::float32 : found->second;
}

Plan make_plan(const Graph& graph, const Observations& seen, const Scheme& scheme, const Quantizer::Lifted& lifted) {
  Planner planner(graph, seen, scheme, lifted);
  if (scheme.coverage == Coverage::all) return planner.all();
  return scheme.coverage == Coverage::convolutions ? planner.convolutions() : planner.products();
}

Plan plan_for_one(const Plan& whole, const Node& node, const Observations& seen) {
  std::vector<const Node*> members{&node, fused_clip(node)};
  if (const std::optional<RootScaling> norm = wide_norm_around(node, whole, seen)) members = norm->layers();
  Plan part;
  for (const Node* member : members) {
    if (member == nullptr) continue;
    if (whole.widths.contains(member)) part.widths[member] = whole.width(member);
    if (whole.rounded.contains(member->output())) part.rounded.insert(member->output());
  }
  return part;
}

ValueMap<RealRange> choose_ranges(const Graph& graph, const Observations& seen, const Plan& plan) {
  const Values values = activations(graph);

  ValueMap<RealRange> ranges;
  ValueSet shown;  // values that reach an output or are ranked, and so must not be clipped
  for (auto next = values.rbegin(); next != values.rend(); ++next) {
    const Value x = *next;
    if (!is_quantizable(seen.at(x))) continue;
    const bool is_shown =
        x.is_output() || std::any_of(x.users().begin(), x.users().end(), [&](const Node* user) {
          return user->as<ArgReduce>() || user->as<TopK>() || (passes_values(*user) && shown.contains(user->output()));
        });
    if (is_shown) shown.insert(x);

    const Node* user = x.only_user();
    const bool averages = user && ((user->as<Pool>() && user->as<Pool>()->fn == PoolFn::average) ||
                                   (user->as<Resize>() && user->as<Resize>()->sampling != Sampling::nearest));
    if (user && !averages && passes_values(*user) && plan.widths.contains(user) && ranges.contains(user->output())) {
      ranges[x] = ranges.at(user->output());
    } else if (is_shown || is_an_input(x)) {
      ranges[x] = full_range(seen.at(x));
    } else {
      ranges[x] = least_error_range(x, seen.at(x));
    }
  }
  return ranges;
}

}  // namespace opfit

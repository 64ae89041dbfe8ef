#include "verify/lockstep.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "engine/engine.h"
#include "ops/block_quantized.h"
#include "ops/builder.h"
#include "passes/passes.h"
#include "runtime/state.h"

namespace opfit {
namespace {

constexpr int64_t kMostBytes = int64_t{1} << 29;  // of the reference's activations in one call
// Another order of sums moves a value by a step, and a rewrite that rounds twice by a few.
constexpr double kMostSteps = 4;
constexpr double kUsualSteps = 1;
constexpr double kFloatShare = 1e-3;

struct TooLarge : std::exception {};

Graph in_common_form(const Graph& given) {
  Graph graph = given.clone();
  simplify(graph);
  fold_quantization(graph);
  set_layout(graph, true);
  simplify(graph);
  return graph;
}

// Formats store a scale in different ways, so its last bits may differ.
int64_t scale_key(const Quantization& quantization) {
  return quantization.empty() ? INT64_MIN : std::llround(std::log(quantization.scales[0]) * 1e4);
}

bool share_most_scales(const Graph& a, const Graph& b) {
  const auto keys_of = [](const Graph& graph) {
    std::set<int64_t> keys;
    for_each_node(graph, [&](const Node& node) {
      for (const Value x : node.inputs) {
        if (x && x.is_quantized()) keys.insert(scale_key(x.quantization()));
      }
    });
    return keys;
  };
  const std::set<int64_t> ours = keys_of(a);
  const std::set<int64_t> theirs = keys_of(b);
  const size_t shared = std::ranges::count_if(ours, [&](int64_t key) { return theirs.contains(key); });
  return ours.empty() == theirs.empty() && 2 * shared >= std::min(ours.size(), theirs.size());
}

bool is_activation(Value x) { return x && !is_weights(x) && (x.is_float() || x.is_quantized()); }

bool applies_weights(const Node& node) {
  return node.as<Conv>() || node.as<ConvTranspose>() || node.as<MatMul>() || node.as<BlockMatMul>() ||
         node.as<Recurrent>();
}

// One tensor's real values, and how far rounding may move them.
struct Activation {
  explicit Activation(const Tensor& given) : real(given.real()) {
    double largest = 0;
    const std::span<const float> values = real.values<float>();
    for (const float value : values) {
      if (std::isfinite(value)) largest = std::max<double>(largest, std::abs(value));
      is_uniform = is_uniform && value == values[0];
    }
    const std::vector<float>& scales = given.quantization().scales;
    most = scales.empty() ? kFloatShare * largest : kMostSteps * *std::ranges::max_element(scales);
    usual = scales.empty() ? most : most / kMostSteps * kUsualSteps;
  }

  // The root mean square of the gaps, if they are all within rounding.
  std::optional<double> gap_to(const Tensor& other) const {
    constexpr size_t kGlance = 4099;  // a prime, so that a first look is spread over all axes
    const std::span<const float> ours = real.values<float>();
    const std::span<const float> theirs = other.values<float>();
    double squares = 0;
    for (const size_t stride : {kGlance, size_t{1}}) {
      squares = 0;
      for (size_t i = 0; i < ours.size(); i += stride) {
        if (ours[i] == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]))) continue;
        const double gap = std::abs(ours[i] - theirs[i]);
        if (!(gap <= 1.01 * most)) return std::nullopt;
        squares += gap * gap;
      }
    }
    const double gap = std::sqrt(squares / static_cast<double>(ours.size()));
    return gap <= 1.01 * usual ? std::optional(gap) : std::nullopt;
  }

  Tensor real;
  double most = 0;
  double usual = 0;
  bool is_uniform = true;
};

double relative_error(const Tensor& expected, const Tensor& got) {
  const std::span<const float> want = expected.values<float>();
  const std::span<const float> have = got.values<float>();
  double gaps = 0;
  double values = 1e-30;
  for (size_t i = 0; i < want.size(); ++i) {
    gaps += want[i] == have[i] ? 0 : std::pow(double{want[i]} - have[i], 2);
    values += std::isfinite(want[i]) ? double{want[i]} * want[i] : 0;
  }
  return std::sqrt(gaps / values);
}

// A graph on the engine, with the state that it carries from call to call.
class Stepper {
 public:
  explicit Stepper(const Graph& given) : graph(in_common_form(given)), engine_(graph) {
    for (const Value x : graph.input_values()) own_.insert(x);
    for (const Node* node : graph.nodes()) own_.insert(node->outputs.begin(), node->outputs.end());
  }

  // `visit` sees the activations of the main graph. A loop or a branch counts as one layer.
  void run(Tensors inputs, bool resets, const Engine::Observer& visit) {
    const size_t given = inputs.size();
    if (resets || state_.empty()) {
      state_.clear();
      for (const Type& type : initial_state_types(graph, given)) state_.push_back(initial_state(type, inputs));
    }
    inputs.insert(inputs.end(), state_.begin(), state_.end());
    for (Tensor& input : inputs) input = input.with_quantization({});
    const Tensors outputs = engine_.run(inputs, [&](Value x, Tensor& tensor) {
      if (own_.contains(x) && is_activation(x) && tensor.count() > 0) visit(x, tensor);
    });
    state_.assign(outputs.end() - static_cast<ptrdiff_t>(inputs.size() - given), outputs.end());
  }

  const Graph graph;

 private:
  Engine engine_;
  ValueSet own_;
  Tensors state_;
};

// One call of both graphs.
class Call {
 public:
  Call(Stepper& reference, Stepper& tested, const ReferenceCall& recorded_call) : reference_(reference.graph) {
    int64_t bytes = 0;
    reference.run(recorded_call.reference_inputs, recorded_call.resets, [&](Value x, const Tensor& tensor) {
      bytes += 4 * tensor.count();
      if (bytes > kMostBytes) throw TooLarge();
      expected_.emplace(x, tensor);
      by_count_[tensor.count()].push_back(x);
    });
    tested.run(recorded_call.inputs, recorded_call.resets, [&](Value x, Tensor& tensor) { follow(x, tensor); });
  }

  std::optional<WrongLayer> first_wrong() const {
    for (const auto& [twin, layer] : suspects_) {
      // In float, a factor may only have moved to a later layer.
      if (!reproduced_.contains(twin) && (twin.is_quantized() || !comes_right_after(twin))) return layer;
    }
    return std::nullopt;
  }

  bool ends_in_step() const {
    return std::ranges::all_of(reference_.output_values(), [&](Value x) { return is_accounted_for(x, 0); });
  }

 private:
  void follow(Value x, Tensor& tensor) {
    const Tensor real = tensor.real();
    std::optional<std::pair<double, Value>> best;
    for (const Value other : by_count_[tensor.count()]) {
      const Activation& wanted = expected_.at(other);
      // A float may be a quantized value as the other format writes it, but two scales make two values.
      const bool may_be_same = !x.is_quantized() || scale_key(x.quantization()) == scale_key(other.quantization());
      const std::optional<double> gap = may_be_same ? wanted.gap_to(real) : std::nullopt;
      if (!gap) continue;
      const bool is_alike = x.is_quantized() == other.is_quantized();
      if (!is_alike && *gap > kFloatShare * wanted.usual) continue;  // it has yet to be rounded
      counterparts_[x].push_back(other);
      reproduced_.insert(other);
      if (!best || *gap < best->first) best = {*gap, other};
    }
    if (!best) return suspect(x, real);
    if (best->first > 0) {
      tensor = expected_.at(best->second).real.reshaped(tensor.shape()).converted(tensor.type().encoding());
    }
  }

  // A layer that had the reference's inputs, and whose counterpart there gives something else.
  void suspect(Value x, const Tensor& real) {
    const Node* node = x.producer();
    if (!node || x != node->output() || node->sources.empty()) return;
    const bool computes = x.is_quantized() && node->op.traits().category == OpCategory::arithmetic;
    if (!computes && !applies_weights(*node)) return;
    for (const Value other : by_count_[real.count()]) {
      const Node* twin = other.producer();
      const Tensor& wanted = expected_.at(other).real;
      const bool is_twin = twin && twin->op.info() == node->op.info() && other == twin->output() &&
                           wanted.shape() == real.shape() &&
                           scale_key(x.quantization()) == scale_key(other.quantization());
      if (!is_twin || !read_the_same(*node, *twin)) continue;
      suspects_.emplace_back(
          other, WrongLayer{*node->sources[0], Problem::at(*twin, {}).layer,
                            x.name().empty() ? node->sources[0]->name : x.name(), relative_error(wanted, real)});
    }
  }

  bool read_the_same(const Node& node, const Node& twin) const {
    Values ours = node.inputs;
    Values theirs = twin.inputs;
    for (Values* inputs : {&ours, &theirs}) std::erase_if(*inputs, [](Value x) { return !x || is_weights(x); });
    return !ours.empty() && std::ranges::equal(ours, theirs, [&](Value a, Value b) {
      return counterparts_.contains(a) && std::ranges::count(counterparts_.at(a), b) > 0;
    });
  }

  // Softmax, sigmoid and the like flatten what they are given, so their agreeing shows little.
  bool comes_right_after(Value start) const {
    ValueSet after{start};
    for (const Node* node : reference_.nodes()) {
      if (std::ranges::none_of(node->inputs, [&](Value x) { return after.contains(x); })) continue;
      if (node->as<Softmax>() || node->op.traits().category == OpCategory::special) continue;
      after.insert(node->outputs.begin(), node->outputs.end());
      const Value result = node->output();
      const bool shows = applies_weights(*node) || node->as<Binary>() || node->as<Normalize>();
      if (shows && reproduced_.contains(result) && !expected_.at(result).is_uniform) return true;
    }
    return false;
  }

  // What is only moved, or chosen among, is in step if what it was made from is.
  bool is_accounted_for(Value x, int depth) const {
    constexpr int kDeepest = 8;
    if (reproduced_.contains(x) || is_weights(x) || (!x.producer() && !is_activation(x))) return true;
    const Node* node = x.producer();
    if (!node || depth == kDeepest || (is_activation(x) && node->op.traits().category == OpCategory::arithmetic))
      return false;
    if (!node->bodies.empty() || (is_activation(x) && !node->as<Transpose>() && !node->as<Dequantize>())) return false;
    return std::ranges::all_of(node->inputs, [&](Value input) { return is_accounted_for(input, depth + 1); });
  }

  const Graph& reference_;
  ValueMap<Activation> expected_;
  std::map<int64_t, Values> by_count_;
  ValueMap<Values> counterparts_;  // of the tested graph's values
  ValueSet reproduced_;
  std::vector<std::pair<Value, WrongLayer>> suspects_;
};

}  // namespace

Lockstep run_in_lockstep(const Graph& reference, const Graph& tested,
                         std::span<const ReferenceCall> recorded_calls) try {
  Stepper theirs(reference);
  Stepper ours(tested);
  if (!share_most_scales(theirs.graph, ours.graph)) return {};
  Lockstep found{.is_same = true};
  for (const ReferenceCall& recorded_call : recorded_calls) {
    const Call call(theirs, ours, recorded_call);
    if (std::optional<WrongLayer> wrong = call.first_wrong()) return {false, wrong};
    found.is_same = found.is_same && call.ends_in_step();
  }
  return found;
} catch (const TooLarge&) {
  return {.is_too_large = true};
} catch (const std::runtime_error&) {  // the engine lacks an op
  return {};
}

}  // namespace opfit

#include "verify/seeding/forecast.h"

#include <algorithm>

#include "ops/all.h"
#include "ops/block_quantized.h"
#include "support/error.h"
#include "verify/seeding/sizes.h"

namespace opfit {
namespace {

// Counts elements, with a guess for the sizes that only running can tell.
class Counter {
 public:
  explicit Counter(const Bindings& sizes) {
    constexpr int64_t kGrowth = 4;  // as from phonemes to frames
    constexpr int64_t kLargestGuess = 256;
    for (const auto& [symbol, size] : sizes) guess_ = std::max(guess_, std::min(kGrowth * size.value(), kLargestGuess));
  }

  double of(Dim size) const try {
    Shape symbols;
    size.collect_symbols(symbols);
    Bindings guesses;
    for (const Dim symbol : symbols) guesses[symbol] = guess_;
    return static_cast<double>(std::max<int64_t>(size.substituted(guesses).value(), 0));
  } catch (const Refusal&) {
    return static_cast<double>(guess_);
  }

  double of(const Type& type) const {
    double count = 1;
    for (const Dim size : type.shape) count *= of(size);
    return count;
  }

  double bytes_of(const Type& type) const { return is_computable(type.dtype) ? of(type) * byte_size(type.dtype) : 0; }

 private:
  int64_t guess_ = 1;
};

double multiplications(const Op& op, const Types& in, const Type& out, const Counter& count) {
  const auto per_row = [&](const Type& weights) { return count.of(weights) / std::max(count.of(weights.dim(0)), 1.0); };
  if (op.as<Conv>()) return count.of(out) * per_row(in[1]);
  if (op.as<ConvTranspose>()) return count.of(in[0]) * per_row(in[1]);
  if (const auto* matmul = op.as<MatMul>()) return count.of(out) * count.of(in[0].dim(matmul->transpose_a ? -2 : -1));
  if (op.as<BlockMatMul>()) return count.of(out) * count.of(in[0].dim(-1));
  if (op.as<Recurrent>()) return count.of(in[0].dim(0)) * count.of(in[0].dim(1)) * (count.of(in[1]) + count.of(in[2]));
  return 0;
}

bool is_below(Dim a, Dim b) { return is_known({a, b}) && a.value() < b.value(); }

// Runtimes disagree on whether these run at all, and a variance of very few values is mostly rounding.
bool is_starved(const Op& op, const Types& in, const Type& out) {
  constexpr int64_t kFewestForVariance = 16;
  if (std::ranges::find(out.shape, Dim(0)) != out.shape.end()) return true;
  if (const auto* pad = op.as<Pad>(); pad && pad->mode != PadMode::constant && pad->mode != PadMode::edge) {
    for (int axis = 0; axis < out.rank(); ++axis) {
      const Dim widest = max(pad->before[axis], pad->after[axis]);
      if (is_below(in[0].dim(axis) - 1, widest)) return true;
    }
  }
  if (const auto* pool = op.as<Pool>()) {
    const Shape sizes = spatial_part(in[0].shape, pool->channels_last);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (is_below(sizes[axis] + 2 * pool->window.before[axis], pool->window.span_of(pool->kernel, axis))) return true;
    }
  }
  if (const auto* normalize = op.as<Normalize>()) {
    Dim count = 1;
    for (const int64_t axis : normalize->axes) count = count * in[0].shape[axis];
    return is_below(count, kFewestForVariance);
  }
  return false;
}

}  // namespace

std::optional<Forecast> forecast(const Graph& graph, const Bindings& sizes) try {
  const Counter count(sizes);
  Forecast result;
  ValueMap<Type> types;
  const auto type_of = [&](Value x) { return types.contains(x) ? types[x] : substituted(x.type(), sizes); };
  const auto note_size = [&](const Type& type) {
    if (type.is_static()) result.largest_bytes = std::max(result.largest_bytes, count.bytes_of(type));
  };

  for (const Node* node : graph.nodes()) {
    if (!node->is_core() || !node->bodies.empty()) continue;
    Types inputs;
    for (const Value x : node->inputs) inputs.push_back(type_of(x));
    const Op op = node->op.substituted(sizes);
    const Types outputs = op.infer(inputs, node->result_encoding());
    const bool is_weights = !inputs.empty() && std::ranges::all_of(node->inputs, &Value::is_constant);
    for (size_t i = 0; i < std::min(outputs.size(), node->outputs.size()); ++i) {
      if (std::ranges::any_of(outputs[i].shape, [](Dim size) { return is_below(size, 0); })) return std::nullopt;
      types[node->outputs[i]] = outputs[i];
      if (is_weights) continue;
      result.work += count.of(outputs[i]);
      if (!node->outputs[i].type().is_static()) note_size(outputs[i]);
    }
    if (outputs.empty()) continue;
    result.work += multiplications(op, inputs, outputs[0], count);
    result.starved_layers += is_starved(op, inputs, outputs[0]);
  }
  for (const Values& ports : {graph.input_values(), graph.output_values()}) {
    for (const Value x : ports) {
      result.port_bytes += count.bytes_of(type_of(x));
      if (!x.type().is_static()) note_size(type_of(x));
    }
  }
  return result;
} catch (const Refusal&) {
  return std::nullopt;
}

}  // namespace opfit

#include "ops/folding.h"

#include <algorithm>

#include "ops/block_quantized.h"
#include "ops/fold_budget.h"
#include "ops/fold_copies.h"
#include "ops/random.h"
#include "support/limits.h"

namespace opfit {
namespace {

bool all_are(const Shape& sizes, Dim value) {
  return std::all_of(sizes.begin(), sizes.end(), [&](Dim size) { return size == value; });
}

bool changes_nothing(const Op& op, const Values& inputs, const Type& output) {
  const Type& x = inputs[0].type();
  if (const auto* transpose = op.as<Transpose>()) return transpose->perm.is_identity();
  if (const auto* slice = op.as<Slice>()) {
    return std::equal(slice->ranges.begin(), slice->ranges.end(), x.shape.begin(), [](const Range& range, Dim size) {
      return range.covers(size) || (size == 1 && range.count == 1);
    });
  }
  if (const auto* pad = op.as<Pad>()) return all_are(pad->before, 0) && all_are(pad->after, 0);
  if (x != output) return false;
  if (const auto* clip = op.as<Clip>()) return clip->low == -kInfinity && clip->high == kInfinity;
  if (const auto* unary = op.as<Unary>()) return unary->fn == UnaryFn::identity;
  if (op.as<Concat>()) return inputs.size() == 1;
  return op.as<Reshape>() || op.as<Broadcast>() || op.as<Tile>() || op.as<Cast>() || op.as<Quantize>() ||
         op.as<Reinterpret>();
}

std::optional<Value> move_quantized_constant(Builder& b, const Op& op, Values inputs) {
  const bool grows = op.as<Concat>() || op.as<Broadcast>() || op.as<Tile>();
  if (op.traits().category != OpCategory::movement || grows || !inputs[0].made_by<Dequantize>()) return std::nullopt;
  if (const auto* pad = op.as<Pad>(); pad && pad->value != 0) return std::nullopt;
  inputs[0] = inputs[0].producer()->input(0);
  if (!std::all_of(inputs.begin(), inputs.end(), [](Value x) { return x.is_constant(); })) return std::nullopt;
  const Outcome moved = attempt([&] { return b.add(op, inputs); });  // refused if it splits the quantized axis
  if (!moved || !moved.values[0].is_constant()) return std::nullopt;
  return b.add(Dequantize{}, moved.values[0]);
}

bool is_worth_folding(const Op& op, const Tensors& inputs, const Types& outputs) {
  if (op.as<NonZero>() || op.as<NonMaxSuppression>()) return true;
  Shape symbols;
  op.collect_symbols(symbols);
  if (!symbols.empty()) return false;
  constexpr int64_t kMostJoinedBytes = int64_t{1} << 27;  // or repeated Concats could grow a constant without limit
  const int size = byte_size(outputs[0].dtype);
  int64_t total = 0;
  int64_t largest = 0;
  for (const Tensor& input : inputs) {
    total += input.count();
    largest = std::max(largest, input.count());
  }
  const int64_t given = std::min(total, std::max(largest, kMostJoinedBytes / size));
  return outputs[0].is_static() && outputs[0].count().value() <= given + limits::kFoldedGrowthBytes / size;
}

// Large weights are transposed or cast lazily, when first read. A rewrite that is tried and dropped then costs nothing,
// and a file writer holds only one converted tensor at a time.
bool can_wait(const Op& op, const Tensors& inputs) {
  constexpr int64_t kLarge = 4096;
  return (op.as<Transpose>() || op.as<Cast>()) && inputs[0].count() > kLarge && !inputs[0].is_pending();
}

}  // namespace

std::optional<Value> skip_or_merge(Builder& b, const Op& op, const Values& inputs, const Type& output) {
  if (inputs.empty()) return std::nullopt;
  const Value x = inputs[0];
  if (changes_nothing(op, inputs, output)) return x;

  if (const auto* second = op.as<Transpose>(); second && x.made_by<Transpose>()) {
    return b.transpose(x.producer()->input(0), x.made_by<Transpose>()->perm.then(second->perm));
  }
  if ((op.as<Reshape>() && x.made_by<Reshape>()) || (op.as<Reinterpret>() && x.made_by<Reinterpret>())) {
    return b.add(op, x.producer()->input(0));
  }
  if (const auto* concat = op.as<Concat>()) {
    Values filled = inputs;
    std::erase_if(filled, [&](Value part) { return part.dim(concat->axis) == 0; });
    if (!filled.empty() && filled.size() < inputs.size()) return b.add(op, filled);
  }
  return move_quantized_constant(b, op, inputs);
}

std::optional<Values> fold_constants(Builder& b, const Op& op, const Values& inputs, const Types& outputs) {
  if (op.info()->run == nullptr || op.as<Dequantize>() || op.as<AsDim>() || op.as<Random>()) return std::nullopt;
  if (op.as<DequantizeBlocks>()) return std::nullopt;
  Tensors tensors;
  for (const Value input : inputs) {
    if (!input.is_constant()) return std::nullopt;
    tensors.push_back(input.constant());
  }
  if (!is_worth_folding(op, tensors, outputs)) return std::nullopt;
  const int64_t growth = folded_growth(tensors, outputs[0]);
  if (!can_afford(growth) || !has_room_for_copy(tensors, outputs[0])) return std::nullopt;
  if (growth == 0 && can_wait(op, tensors)) {
    return Values{b.constant(deferred_copy(tensors, outputs[0], [op, tensors] { return op.run(tensors)[0]; }))};
  }

  // If the kernel refuses its inputs, the node is kept and fails only when run: it may be in a branch never taken.
  const Outcome folded = attempt([&] {
    Values results;
    for (const Tensor& result : op.run_inferred(tensors, outputs))
      results.push_back(b.constant(charged(counted_copy(tensors, result), growth)));
    return results;
  });
  return folded ? std::optional(folded.values) : std::nullopt;
}

std::optional<Tensor> known_values(Value x) {
  if (x.made_by<Dequantize>()) x = x.producer()->input(0);
  if (!x.is_constant()) return std::nullopt;
  return x.is_quantized() ? x.constant().real() : x.constant();
}

std::optional<double> known_scalar(Value x) {
  if (x.made_by<Broadcast>()) x = x.producer()->input(0);
  if (x.made_by<Dequantize>()) x = x.producer()->input(0);
  return x.is_constant() ? x.constant().uniform() : std::nullopt;
}

}  // namespace opfit

#include "ops/folding.h"

#include <algorithm>
#include <array>

#include "ops/block_quantized.h"
#include "ops/fold_budget.h"
#include "ops/fold_copies.h"
#include "ops/random.h"
#include "ops/shared_weights.h"
#include "support/limits.h"

namespace opfit {
namespace {

constexpr int64_t kLarge = 4096;  // elements

thread_local int patience = 0;  // how many PatientFoldings are alive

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

std::optional<Value> move_quantized_constant(Builder& b, const Op& op, const Values& given) {
  const bool grows = op.as<Concat>() || op.as<Broadcast>() || op.as<Tile>();
  if (op.traits().category != OpCategory::movement || grows || !given[0].made_by<Dequantize>()) return std::nullopt;
  if (const auto* pad = op.as<Pad>(); pad && pad->value != 0) return std::nullopt;
  Values inputs = given;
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

// Between 8-bit encodings with one positive scale, a conversion keeps the order of the values, and so their extremes.
bool can_convert_later(const Tensor& weights, const Encoding& to) {
  const auto is_plain = [](DType dtype, const Quantization& quantization) {
    return (dtype == DType::int8 || dtype == DType::uint8) && quantization.scales.size() == 1 &&
           quantization.scales[0] > 0;
  };
  return weights.count() > kLarge && is_plain(weights.dtype(), weights.quantization()) &&
         is_plain(to.dtype, to.quantization);
}

// Large weights are transposed or cast lazily, when first read. A rewrite that is tried and dropped then costs nothing,
// and a file writer holds only one converted tensor at a time.
bool can_wait(const Op& op, const Tensors& inputs) {
  return (op.as<Transpose>() || op.as<Cast>()) && inputs[0].count() > kLarge &&
         (patience > 0 || !inputs[0].is_pending());
}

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
  if (!std::ranges::all_of(inputs, &Value::is_constant)) return std::nullopt;
  Tensors tensors;
  tensors.reserve(inputs.size());
  for (const Value input : inputs) tensors.push_back(input.constant());
  if (!is_worth_folding(op, tensors, outputs)) return std::nullopt;
  const int64_t growth = folded_growth(tensors, outputs[0]);
  if (!can_afford(growth) || !has_room_for_copy(tensors, outputs[0])) return std::nullopt;
  if (op.as<Quantize>() && (patience > 0 || tensors[0].is_pending()) &&
      can_convert_later(tensors[0], outputs[0].encoding()))
    return Values{b.constant(converted_later(tensors[0], outputs[0].encoding()))};
  if (growth == 0 && can_wait(op, tensors)) {
    const Tensor extremes = patience > 0 && op.as<Transpose>() ? tensors[0].extremes() : Tensor();
    return Values{
        b.constant(deferred_copy(tensors, outputs[0], [op, tensors] { return op.run(tensors)[0]; }, extremes))};
  }

  // If the kernel refuses its inputs, the node is kept and fails only when run: it may be in a branch never taken.
  try {
    Values results;
    for (const Tensor& result : op.run_inferred(tensors, outputs))
      results.push_back(b.constant(charged(counted_copy(tensors, result), growth)));
    return results;
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

}  // namespace

PatientFolding::PatientFolding() { ++patience; }
PatientFolding::~PatientFolding() { --patience; }

Types infer_outputs(const Op& op, const Values& inputs, const Encoding& result) {
  for (const Value value : inputs) require(static_cast<bool>(value), "a needed input is missing");
  thread_local std::array<Types, 4> by_count;  // assigning to these reuses their memory
  if (inputs.size() >= by_count.size()) return op.infer(types_of(inputs), result);
  Types& types = by_count[inputs.size()];
  types.resize(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) types[i] = inputs[i].type();
  return op.infer(types, result);
}

std::optional<Values> fold(Builder& b, const Op& op, const Values& inputs, const Types& outputs) {
  if (outputs.size() == 1) {
    if (const std::optional<Value> same = skip_or_merge(b, op, inputs, outputs[0])) return Values{*same};
  }
  if (std::optional<Values> folded = fold_constants(b, op, inputs, outputs)) {
    if (!inputs.empty()) inherit_sharing(inputs[0], folded->at(0));
    return folded;
  }
  if (outputs.size() == 1) {
    if (const std::optional<Value> sizes = fold_sizes(b, op, inputs, outputs[0])) return Values{*sizes};
  }
  return std::nullopt;
}

Tensor converted_later(const Tensor& weights, const Encoding& encoding) {
  if (!can_convert_later(weights, encoding)) return weights.converted(encoding);
  return Tensor::deferred(
      weights.type().with_encoding(encoding), [weights, encoding] { return weights.converted(encoding); },
      weights.extremes().converted(encoding));
}

bool may_fold(const Node& node) {
  constexpr int64_t kTooMany = kMostSymbolicElements + 1;
  if (node.op.traits().category != OpCategory::arithmetic || node.outputs.size() != 1) return true;
  if (std::ranges::all_of(node.inputs, &Value::is_constant)) return true;
  if (changes_nothing(node.op, node.inputs, node.inputs[0].type())) return true;
  int64_t least_count = 1;  // a size that is not known yet may turn out to be 0
  for (const Dim size : node.outputs[0].shape())
    least_count = size.is_known() ? std::min(least_count * std::min(size.value(), kTooMany), kTooMany) : 0;
  return least_count < kTooMany;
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

#include "quantize/emit.h"

#include <algorithm>
#include <cmath>

#include "passes/match.h"
#include "quantize/calibrate.h"
#include "quantize/weights.h"
#include "quantize/wide_forms.h"

namespace opfit {
namespace {

// The fixed output encodings that integer kernels require of bounded functions: sigmoid, softmax and tanh.
std::optional<Encoding> fixed_encoding(const Op& op, DType dtype) {
  const auto* unary = op.as<Unary>();
  const auto* softmax = op.as<Softmax>();
  const auto fixed = [&](float scale, int64_t above_lowest) {
    if (dtype == DType::int16) return Encoding{dtype, Quantization::per_tensor(1.0F / 32768, 0)};
    return Encoding{dtype, Quantization::per_tensor(scale, lowest(dtype) + above_lowest)};
  };
  if ((unary && unary->fn == UnaryFn::sigmoid) || (softmax && !softmax->log)) return fixed(1.0F / 256, 0);
  if (unary && unary->fn == UnaryFn::tanh) return fixed(1.0F / 128, 128);
  if (softmax && dtype != DType::int16) return fixed(16.0F / 256, 255);
  return std::nullopt;
}

std::optional<Encoding> encoding_behind(Value x) {
  return x.made_by<Dequantize>() ? std::optional(source_of(x).encoding()) : std::nullopt;
}

class Emitter {
 public:
  Emitter(const Plan& plan, const ValueMap<RealRange>& ranges, const Observations& seen,
          const CompensatedWeights& compensated, const Scheme& scheme)
      : plan_(plan), ranges_(ranges), seen_(seen), compensated_(compensated), scheme_(scheme) {}

  Values translate(Builder& b, const Node& node, Values inputs) {
    const Width width = plan_.width(&node);
    const DType dtype = dtype_for(width == Width::float32 ? scheme_.width : width);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (is_integer_port(node.inputs[i]))
        inputs[i] = rounded(b, inputs[i], encoding_of(node.inputs[i], dtype_for(scheme_.width)));
    }
    std::optional<Encoding> result;
    if (width != Width::float32) {
      result = passes_values(node) ? shared_encoding(node, inputs, dtype) : fixed_encoding(node.op, dtype);
      inputs = operands(b, node, inputs, dtype, passes_values(node) ? result : std::nullopt);
      if (is_uneven_and_read_as_float(node)) return {with_even_channels(b, node, inputs[0], dtype)};
      if (Weights::belong_to(node)) inputs = with_weights(b, node, inputs[0], Weights(node));
    }

    Values outputs;
    if (width != Width::float32 && unary_node(node.output(), UnaryFn::silu)) {
      const Unary sigmoid{UnaryFn::sigmoid};
      outputs = {b.times(inputs[0], rounded(b, b.add(sigmoid, inputs[0]), *fixed_encoding(sigmoid, dtype)))};
    } else if (const Value wide = width == Width::int16 ? wide_form(b, node, inputs) : Value()) {
      outputs = {wide};
    } else {
      outputs = b.copy(node, inputs);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Value original = node.outputs[i];
      if (!plan_.rounded.contains(original)) continue;
      outputs[i] = rounded(b, outputs[i], result ? *result : encoding_of(original, dtype));
      // An integer output keeps the type that was asked for, even if its layer was widened.
      if (original.is_output() && scheme_.integer_inputs && width == Width::int16 && scheme_.width == Width::int8) {
        outputs[i] = rounded(b, outputs[i], encoding_of(original, scheme_.byte_dtype));
      }
    }
    return outputs;
  }

 private:
  DType dtype_for(Width width) const { return width == Width::int16 ? DType::int16 : scheme_.byte_dtype; }

  // Null if the layer is written as it is.
  Value wide_form(Builder& b, const Node& node, const Values& inputs) {
    const Rounder rounder = [&](Value x, const Encoding& encoding) { return rounded(b, x, encoding); };
    if (has_reflected_form(node) && scheme_.lacks_int16 && scheme_.lacks_int16(node)) {
      return reflected_form(b, node, inputs[0], rounder);
    }
    const std::optional<RootScaling> norm = wide_norm_around(node, plan_, seen_);
    return norm && norm->layers().back() == &node ? norm->in_16_bits(b, inputs[norm->operand()], rounder) : Value();
  }

  bool is_integer_port(Value x) const {
    return scheme_.integer_inputs && is_activation(x) && x.producer() == nullptr && ranges_.contains(x) &&
           !plan_.unrounded.contains(x) && reaches_integers(x);
  }

  // Whether x feeds an integer layer, perhaps through a change of layout, built-in preprocessing or SmoothQuant's Mul.
  bool reaches_integers(Value x) const {
    return std::ranges::any_of(x.users(), [&](const Node* user) {
      if (plan_.widths.contains(user)) return true;
      const bool only_adjusts =
          (passes_values(*user) || user->as<Binary>()) && std::ranges::count_if(user->inputs, is_activation) == 1;
      return only_adjusts && reaches_integers(user->output());
    });
  }

  Encoding encoding_of(Value original, DType dtype) const {
    if (dtype != DType::int16) return encoding_for(ranges_.at(original), dtype);
    // A softmax's range is cut only where its result is zero, and a mask may lie far below that.
    const bool feeds_softmax = original.only_user() && original.only_user()->as<Softmax>();
    const RealRange range = feeds_softmax ? ranges_.at(original) : full_range(seen_.at(original));
    return wide_encoding(std::max(-range.low, range.high));
  }

  Encoding shared_encoding(const Node& node, const Values& inputs, DType dtype) const {
    const auto* pad = node.as<Pad>();
    const bool adds_a_value = pad && pad->mode == PadMode::constant && pad->value != 0 && std::isfinite(pad->value);
    if (!node.as<Concat>() && !node.as<Binary>() && !adds_a_value) {
      const std::optional<Encoding> given = encoding_behind(inputs[0]);
      if (given && given->dtype == dtype && !given->quantization.is_per_axis()) return *given;
      if (is_activation(node.input(0))) return encoding_of(node.input(0), dtype);
      return constant_encoding(*known_values(node.input(0)), dtype);
    }
    return encoding_of(node.output(), dtype);
  }

  static Encoding constant_encoding(const Tensor& values, DType dtype) {
    return encoding_for(full_range(Statistics::of_all(values)), dtype);
  }

  Value rounded(Builder& b, Value x, const Encoding& encoding) {
    if (encoding_behind(x) == encoding) return x;
    std::vector<Value>& twins = twins_[x];
    const auto known =
        std::find_if(twins.begin(), twins.end(), [&](Value t) { return encoding_behind(t) == encoding; });
    return known != twins.end() ? *known : twins.emplace_back(b.dequantize(b.convert(x, encoding)));
  }

  Values operands(Builder& b, const Node& node, Values inputs, DType dtype, const std::optional<Encoding>& shared) {
    const Node* before = node.input(0).producer();
    if (before && plan_.widths.contains(before) && fused_clip(*before) == &node) return inputs;

    const bool has_weights = Weights::belong_to(node);
    for (size_t i = 0; i < (has_weights ? 1 : inputs.size()); ++i) {
      const Value original = node.inputs[i];
      if (original.dtype() != DType::float32 || (is_product(node) && i == 2)) continue;
      const std::optional<Encoding> given = encoding_behind(inputs[i]);
      if (shared) {
        inputs[i] = rounded(b, inputs[i], *shared);
      } else if (!is_activation(original)) {
        const Tensor values = *known_values(original);
        inputs[i] =
            rounded(b, b.constant(values), is_product(node) ? symmetric(values) : constant_encoding(values, dtype));
      } else if (needs_symmetric(node, i, dtype)) {
        const RealRange range = ranges_.at(original);
        inputs[i] = rounded(b, inputs[i], symmetric(Tensor::of_floats({range.low, range.high})));
      } else if (!given || given->dtype != dtype) {
        inputs[i] = rounded(b, inputs[i], encoding_of(original, dtype));
      }
    }
    return inputs;
  }

  // OpenVINO multiplies two activations in integers only if the second is signed, and neither has a zero point.
  bool needs_symmetric(const Node& node, size_t operand, DType dtype) const {
    return scheme_.coverage == Coverage::products && dtype == DType::uint8 && node.as<MatMul>() &&
           is_activation(node.input(1)) && (operand == 1 || ranges_.at(node.input(0)).low < 0);
  }

  Values with_weights(Builder& b, const Node& node, Value x, const Weights& weights) const {
    const auto seen = seen_.find(node.input(0));
    const Weights::Rounded stored =
        weights.rounded(scheme_, encoding_behind(x)->quantization.scale(),
                        scheme_.refine && seen != seen_.end() ? &seen->second : nullptr, compensated_.steps_of(node));
    Values inputs{x, b.dequantize(b.constant(stored.weights, node.input(1).name()))};
    if (stored.bias) inputs.push_back(b.dequantize(b.constant(stored.bias)));
    return inputs;
  }

  // Whether a dense layer's channels have very different ranges and its result is read in float, as when a transformer
  // adds a few huge channels to its residual stream.
  bool is_uneven_and_read_as_float(const Node& node) const {
    constexpr float kUneven = 4;
    if (!scheme_.refine || !scheme_.per_channel_dense || !node.as<MatMul>() || !Weights::belong_to(node)) return false;
    const Value y = node.output();
    const Node* user = y.only_user();
    if (!plan_.rounded.contains(y) || !user || !user->as<Binary>() || plan_.widths.contains(user)) return false;
    const Statistics& seen = seen_.at(y);
    size_t weak = 0;
    for (size_t c = 0; c < seen.channels(); ++c)
      weak += kUneven * seen.reach(c) < std::max(-seen.low, seen.high) ? 1 : 0;
    return 2 * weak > seen.channels();
  }

  // Scales each output channel up to fill the quantized range, and back down in float.
  Value with_even_channels(Builder& b, const Node& node, Value x, DType dtype) {
    constexpr float kMostGrowth = 256;
    const Statistics& seen = seen_.at(node.output());
    const float top = std::max(-seen.low, seen.high);
    Floats growth;
    Floats inverses;
    for (size_t c = 0; c < seen.channels(); ++c) {
      inverses.push_back(std::max(seen.reach(c) / top, 1 / kMostGrowth));
      growth.push_back(1 / inverses.back());
    }
    Weights weights(node);
    weights.scale_outputs(growth);
    const Value grown = b.copy(node, with_weights(b, node, x, weights))[0];
    return b.times(rounded(b, grown, encoding_for({-top, top}, dtype)), b.constant(Tensor::of_floats(inverses)));
  }

  static Encoding symmetric(const Tensor& values) {
    const float scale = constant_encoding(values, DType::int16).quantization.scale() * 32767 / 127;
    return {DType::int8, Quantization::per_tensor(scale, 0)};
  }

  const Plan& plan_;
  const ValueMap<RealRange>& ranges_;
  const Observations& seen_;
  const CompensatedWeights& compensated_;
  const Scheme& scheme_;
  ValueMap<Values> twins_;
};

}  // namespace

Graph emit_quantized(const Graph& graph, const Plan& plan, const ValueMap<RealRange>& ranges, const Observations& seen,
                     const CompensatedWeights& compensated, const Scheme& scheme) {
  Emitter emitter(plan, ranges, seen, compensated, scheme);
  return rebuilt(
      graph, [&](Builder& b, const Node& node, const Values& inputs) { return emitter.translate(b, node, inputs); });
}

}  // namespace opfit

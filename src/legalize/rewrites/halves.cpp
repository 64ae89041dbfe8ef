#include "legalize/rewrites/parts.h"

// Splits a layer that is too large for a device into two, each with half of the channels. Legalization halves them
// again as needed.
namespace opfit {
namespace {

constexpr int64_t kLeastElements = 4096;  // no device rejects a smaller layer for its size

// The axis of the result along which the node can be split into independent parts.
std::optional<int> independent_axis(const Node& n) {
  const int rank = n.output().rank();
  if (const auto* op = n.as<Pool>()) return channel_axis(rank, op->channels_last);
  if (const auto* op = n.as<Resize>()) return channel_axis(rank, op->channels_last);
  if (const auto* op = n.as<ConvTranspose>(); op && op->groups == 1) return channel_axis(rank, op->channels_last);
  if (const auto* op = n.as<Conv>()) return channel_axis(rank, op->channels_last);
  if (n.as<Unary>() || n.as<Clip>() || n.as<Binary>()) return rank - 1;
  return std::nullopt;
}

// Builds the part of the node that computes `units` of its `all` units, starting at `first`. A unit is a group in a
// grouped convolution, and otherwise a channel.
Value part_of(Builder& b, const Node& n, int axis, int64_t first, int64_t units, int64_t all) {
  const auto share = [&](Value x, int along) {
    const Dim unit = floor_div(x.dim(along), all);
    return x.dim(along) == 1 ? x : b.slice(x, along, unit * first, unit * units);
  };
  Op op = n.op;
  Values inputs = n.inputs;
  if (!n.as<Conv>() && !n.as<ConvTranspose>()) {
    for (Value& x : inputs) x = share(x, axis);
    return b.add(op, inputs, n.result_encoding());
  }
  if (const auto* conv = n.as<Conv>(); conv && conv->groups > 1) {
    op = Conv{conv->window, units, conv->channels_last, conv->dynamic};
    inputs[0] = share(inputs[0], axis);
  }
  inputs[1] = share(inputs[1], n.as<Conv>() ? 0 : axis);
  if (inputs.size() > 2) inputs[2] = share(inputs[2], 0);
  return b.add(op, inputs, n.result_encoding());
}

Outcome halve_channels(Builder& b, const Node& n) {
  if (n.outputs.size() != 1 || n.output().quantization().is_per_axis()) return Outcome::no_match();
  const Type& result = n.output().type();
  const std::optional<int> axis = independent_axis(n);
  if (!axis || !result.is_static() || result.count().value() < kLeastElements) return Outcome::no_match();
  const auto* conv = n.as<Conv>();
  const int64_t all = conv && conv->groups > 1 ? conv->groups : result.dim(*axis).value();
  if (all < 2) return Outcome::no_match();
  return b.concat({part_of(b, n, *axis, 0, all / 2, all), part_of(b, n, *axis, all / 2, all - all / 2, all)}, *axis);
}

}  // namespace

Rewrites halving_rewrites() { return {{"halve-channels", Fidelity::up_to_rounding, nullptr, halve_channels}}; }

}  // namespace opfit

#include "passes/quantization_facts.h"

#include <algorithm>

namespace opfit {

bool suits_activations(const Encoding& encoding) {
  const Quantization& q = encoding.quantization;
  return q.scales.size() == 1 && q.scale() > 0 &&
         (encoding.dtype == DType::int8 || encoding.dtype == DType::uint8 || encoding.dtype == DType::int16);
}

Clip real_range(const Encoding& encoding) {
  const Quantization& q = encoding.quantization;
  const auto real = [&](int64_t stored) {
    return (static_cast<double>(stored) - static_cast<double>(q.zero_point())) * q.scale();
  };
  const double first = real(lowest(encoding.dtype));
  const double last = real(highest(encoding.dtype));
  return {std::min(first, last), std::max(first, last)};
}

bool is_implied_by(const Clip& clip, const Encoding& encoding) {
  if (!suits_activations(encoding)) return false;
  const Clip range = real_range(encoding);
  const double slack = 0.49 * encoding.quantization.scale();
  return clip.low <= range.low + slack && clip.high >= range.high - slack;
}

bool only_recodes(const Node& node) {
  return node.as<Cast>() || node.as<Quantize>() || node.as<Dequantize>() || node.as<Reinterpret>();
}

bool only_selects(const Node& node) {
  if (!node.is_core()) return false;
  if (const auto* pool = node.as<Pool>()) return pool->fn == PoolFn::max;
  if (const auto* resize = node.as<Resize>()) return resize->sampling == Sampling::nearest;
  if (const auto* reduce = node.as<Reduce>()) return reduce->fn == ReduceFn::min || reduce->fn == ReduceFn::max;
  return node.op.traits().category == OpCategory::movement;
}

size_t selected_inputs(const Node& node) { return node.as<Concat>() ? node.inputs.size() : 1; }

}  // namespace opfit

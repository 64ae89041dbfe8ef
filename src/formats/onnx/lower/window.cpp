#include <algorithm>

#include "formats/common/arrays.h"
#include "formats/onnx/gaps.h"
#include "formats/onnx/lower/dynamic.h"
#include "formats/onnx/lower/int8_movement.h"
#include "support/limits.h"

// Convolutions and pools.
namespace opfit::onnx {
namespace {

bool is_dilated(const Window& window) { return window.dilations != Ints(window.rank(), 1); }

Attributes window_attributes(const Window& window, const Ints& kernel) {
  Attributes attributes{{"kernel_shape", kernel}, {"strides", window.strides}};
  if (is_dilated(window)) attributes.set({"dilations", window.dilations});
  return attributes;
}

std::optional<Attribute> fixed_pads(const Window& window) {
  Shape pads = window.before;
  pads.insert(pads.end(), window.after.begin(), window.after.end());
  const bool fit = std::all_of(pads.begin(), pads.end(), [](Dim pad) { return pad.is_known() && pad.value() >= 0; });
  return fit ? std::optional(Attribute("pads", to_ints(pads))) : std::nullopt;
}

// ONNX Runtime's auto_pad goes wrong with a dilation, and with a stride above the kernel's size.
std::optional<Attribute> automatic_pads(const Lowering& b, const Window& window, const Shape& sizes,
                                        const Ints& kernel) {
  const bool skips_cells = !std::equal(kernel.begin(), kernel.end(), window.strides.begin(), std::greater_equal());
  if (b.options().has_gap(gap::kAutoPad) && (is_dilated(window) || skips_cells)) return std::nullopt;
  if (window == window.unpadded().same(sizes, kernel)) return Attribute("auto_pad", "SAME_UPPER");
  if (window == window.unpadded().same(sizes, kernel, true)) return Attribute("auto_pad", "SAME_LOWER");
  return std::nullopt;
}

Value with_bias(Builder& b, Value y, const Node& n) {
  return n.inputs.size() > 2 ? b.plus(y, b.along_axis(n.input(2), 1, y.rank())) : y;
}

Outcome lower_conv(Lowering& b, const Conv& op, const Node& n) {
  if (op.channels_last) return refuse("ONNX needs channels first");
  Values inputs = n.inputs;
  const Type& type = n.output().type();
  const Ints kernel = to_ints(spatial_part(inputs[1].shape(), false));
  Attributes attributes = window_attributes(op.window, kernel);
  attributes.set({"group", op.groups});
  if (const auto pads = fixed_pads(op.window)) {
    attributes.set(*pads);
  } else if (const auto automatic = automatic_pads(b, op.window, spatial_part(inputs[0].shape(), false), kernel)) {
    attributes.set(*automatic);
  } else {
    inputs[0] = pad_spatially(b, inputs[0], op.window, false);
  }
  if (op.dynamic) {
    const Value product = integer_product(b, "ConvInteger", inputs[0], inputs[1], 0, type, 1, attributes);
    if (product && n.inputs.size() < 3) return product;
    // The bias keeps its leading axis, as in ONNX Runtime's own files, since providers fuse only that form.
    if (product) return compute(b, "Add", {product, b.along_axis(n.input(2), 1, type.rank())}, type);
  }
  return compute(b, "Conv", inputs, type, attributes);
}

// For a target that cannot quantize the input on the fly.
Outcome lower_conv_in_float(Lowering& b, const Conv& op, const Node& n) {
  return op.dynamic ? lower_conv(b, {op.window, op.groups, op.channels_last}, n) : Outcome::no_match();
}

Outcome lower_conv_transpose(Lowering& b, const ConvTranspose& op, const Node& n) {
  if (op.channels_last) return refuse("ONNX needs channels first");
  Attributes attributes = window_attributes(op.window, to_ints(spatial_part(n.input(1).shape(), false)));
  attributes.set({"group", op.groups});

  Window window = op.window;
  Ints added(window.rank(), 0);
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Dim after = window.after[axis];
    if (!after.is_known() || after.value() >= 0 || -after.value() >= window.strides[axis]) continue;
    added[axis] = -after.value();
    window.after[axis] = 0;
  }
  if (const auto pads = fixed_pads(window)) {
    attributes.set(*pads);
    if (std::ranges::count(added, 0) != std::ssize(added)) attributes.set({"output_padding", added});
    return compute(b, "ConvTranspose", n.inputs, n.output().type(), attributes);
  }

  const Values factors{n.input(0), n.input(1)};
  const Type whole = Op(ConvTranspose{op.window.unpadded(), op.groups}).infer(types_of(factors))[0];
  for (int axis = 0; axis < window.rank(); ++axis) {
    window.before[axis] = -op.window.before[axis];
    window.after[axis] = -op.window.after[axis];
  }
  return with_bias(b, pad_spatially(b, compute(b, "ConvTranspose", factors, whole, attributes), window, false), n);
}

// ONNX Runtime's pools take only padding that is narrower than the kernel.
std::optional<Attribute> narrow_pads(const Window& window, const Ints& kernel) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (max(window.before[axis], window.after[axis]).high() >= kernel[axis]) return std::nullopt;
  }
  return fixed_pads(window);
}

// Fixed pads that, with ceil_mode=1, are equivalent to the window's padding. Nothing if there are none.
std::optional<Attribute> pads_before_ceiling(const Window& window, const Shape& sizes, const Ints& kernel) {
  Window base = window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t end = std::min(kernel[axis], limits::kUnrolledSteps);
    int64_t after = 0;
    for (; after < end; ++after) {
      base.after[axis] = after;
      if (base.ceiled(sizes, kernel).after[axis] == window.after[axis]) break;
    }
    if (after == end) return std::nullopt;
    // Before opset 22, ONNX's shape inference also counts a window that starts beyond the input.
    const Dim reach = window.span_of(kernel, axis);
    const Dim inferred = ceil_div(sizes[axis] + base.before[axis] + after - reach, window.strides[axis]) + 1;
    if (!may_equal(inferred, window.output_sizes(sizes, kernel)[axis])) return std::nullopt;
  }
  return narrow_pads(base, kernel);
}

Value pool(Lowering& b, const Pool& op, Value x, const Type& type, const Attributes& padding) {
  Attributes attributes = window_attributes(op.window, op.kernel);
  for (const Attribute& each : padding) attributes.set(each);
  const Value y = compute(b, op.fn == PoolFn::max ? "MaxPool" : "AveragePool", {x}, type, attributes);
  return is_dilated(op.window) ? needing(b, op.fn == PoolFn::max ? 10 : 19, "a dilated pool", y) : y;
}

// What `x` was before it was quantized and dequantized, if that only restored the encoding in which a Pad got it.
Value padded_before_rounding(Value x) {
  if (!made_only_for_user<Dequantize>(x)) return x;
  const Value stored = x.producer()->input(0);
  const Value padded = made_only_for_user<Quantize>(stored) ? stored.producer()->input(0) : Value();
  const Value inner = padded && padded.made_by<Pad>() ? padded.producer()->input(0) : Value();
  const bool is_same =
      inner && inner.made_by<Dequantize>() && inner.producer()->input(0).encoding() == stored.encoding();
  return is_same ? padded : x;
}

// Fuses a zero Pad and the average pool after it into an AveragePool with count_include_pad.
Outcome lower_padded_average(Lowering& b, const Pool& op, const Node& n) {
  const Value padded = padded_before_rounding(n.input(0));
  const auto* pad = made_only_for_user<Pad>(padded);
  if (op.fn != PoolFn::average || op.channels_last || op.window.is_padded() || is_dilated(op.window) ||
      op.window.rank() > 3 || !pad) {
    return Outcome::no_match();
  }
  Window window = op.window;
  window.before = spatial_part(pad->before, false);
  window.after = spatial_part(pad->after, false);
  const auto pads = narrow_pads(window, op.kernel);
  if (!pads || pad->mode != PadMode::constant || pad->value != 0 ||
      pad->before != spatial_shape(0, 0, window.before, false) ||
      pad->after != spatial_shape(0, 0, window.after, false)) {
    return Outcome::no_match();
  }
  return pool(b, op, padded.producer()->input(0), n.output().type(), {*pads, {"count_include_pad", 1}});
}

Outcome lower_pool(Lowering& b, const Pool& op, const Node& n) {
  if (op.channels_last) return refuse("ONNX needs channels first");
  if (op.window.rank() > 3 && b.options().has_gap(gap::kPoolRank)) {
    return refuse("it pools over {} axes, and ONNX Runtime over at most 3", op.window.rank());
  }
  const Value x = n.input(0);
  const Type& type = n.output().type();
  if (op.fn == PoolFn::average && is_dilated(op.window) && is_dequantized(x) &&
      b.options().has_gap(gap::kQuantizedDilatedPool)) {
    return refuse("ONNX Runtime's quantized AveragePool has no dilation");
  }
  const Shape sizes = spatial_part(x.shape(), false);
  if (const auto pads = narrow_pads(op.window, op.kernel)) return pool(b, op, x, type, {*pads});
  if (!is_known(sizes)) {
    if (const auto pads = automatic_pads(b, op.window, sizes, op.kernel)) return pool(b, op, x, type, {*pads});
    if (const auto pads = pads_before_ceiling(op.window, sizes, op.kernel); pads && opset(b) >= 10) {
      return pool(b, op, x, type, {*pads, {"ceil_mode", 1}});
    }
  }

  const auto pooled = [&](Value input, double filler) {
    return b.add(Pool{op.fn, op.kernel, op.window.unpadded()}, pad_spatially(b, input, op.window, false, filler));
  };
  if (op.fn == PoolFn::max) return pooled(x, -kInfinity);
  return b.divide(pooled(x, 0), pooled(b.full(spatial_shape(1, 1, sizes, false), 1, x.dtype()), 0));
}

}  // namespace

LoweringPatterns window_patterns() {
  return {lowering_pattern<Conv, lower_conv>(), lowering_pattern<Conv, lower_conv_in_float>(),
          lowering_pattern<ConvTranspose, lower_conv_transpose>(), lowering_pattern<Pool, lower_padded_average>(),
          lowering_pattern<Pool, lower_pool>()};
}

}  // namespace opfit::onnx

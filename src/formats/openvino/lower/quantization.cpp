#include <algorithm>

#include "formats/common/lowering_helpers.h"
#include "formats/openvino/lower/patterns.h"

// The forms that OpenVINO's low-precision passes look for: FakeQuantize on activations, and Convert, Subtract and
// Multiply on whatever is stored as integers.
namespace opfit::openvino {
namespace {

Value real_value_of(Lowering& b, int64_t stored, const Quantization& grid, int rank) {
  Floats values;
  for (size_t i = 0; i < grid.scales.size(); ++i) {
    values.push_back(static_cast<float>(stored - grid.zero_points[i]) * grid.scales[i]);
  }
  return per_scale(b, Tensor::of_floats(values), grid, rank);
}

// Quantizes `x` without saturating: round(x / scale) + zero point, as floats.
Value steps_of(Lowering& b, Value x, const Quantization& grid) {
  x = b.unary(UnaryFn::round, b.divide(x, scales_of(b, grid, x.rank())));
  return has_zero_points(grid) ? b.plus(x, zero_points_of(b, grid, x.rank())) : x;
}

// Quantizes `x` with `from`, and dequantizes the resulting integers with `to`.
Value fake_quantize(Lowering& b, Value x, const Encoding& from, const Quantization& to) {
  const auto is_past_channels = [](const Quantization& grid) { return grid.is_per_axis() && grid.axis > 1; };
  if (!is_known(x.shape()) && (is_past_channels(from.quantization) || is_past_channels(to))) {  // the CPU rejects it
    x = b.clip(steps_of(b, x, from.quantization), static_cast<double>(lowest(from.dtype)),
               static_cast<double>(highest(from.dtype)));
    return b.times(b.minus(x, zero_points_of(b, to, x.rank())), scales_of(b, to, x.rank()));
  }
  if (byte_size(from.dtype) > 1) {  // the CPU device drops a 16-bit FakeQuantize, so clamp explicitly
    x = b.maximum(x, real_value_of(b, lowest(from.dtype), from.quantization, x.rank()));
    x = b.minimum(x, real_value_of(b, highest(from.dtype), from.quantization, x.rank()));
  }
  Values inputs{x};
  for (const Quantization* grid : {&from.quantization, &to}) {
    for (const int64_t end : {lowest(from.dtype), highest(from.dtype)}) {
      inputs.push_back(real_value_of(b, end, *grid, x.rank()));
    }
  }
  return emit_broadcasting(b, {"FakeQuantize"}, inputs, x.type(),
                           {{"levels", highest(from.dtype) - lowest(from.dtype) + 1}});
}

Outcome lower_round_trip(Lowering& b, const Dequantize&, const Node& n) {
  Value stored = n.input(0);
  while (stored.made_by<Reinterpret>()) stored = stored.producer()->input(0);
  if (!stored.made_by<Quantize>() || byte_size(stored.dtype()) > 2) return Outcome::no_match();
  return fake_quantize(b, b.dequantize(stored.producer()->input(0)), stored.encoding(), n.input(0).quantization());
}

// Moves a Dequantize above a data-movement op, so that it can meet the Quantize upstream and become a FakeQuantize.
Outcome lower_before_movement(Lowering& b, const Dequantize&, const Node& n) {
  const Value stored = n.input(0);
  const Node* mover = stored.producer();
  if (!mover || !mover->is_core() || mover->op.traits().category != OpCategory::movement || stored.only_user() != &n) {
    return Outcome::no_match();
  }
  const auto* pad = mover->as<Pad>();
  if (stored.quantization().is_per_axis() || (pad && pad->value != 0)) return Outcome::no_match();
  // Not with a quantized constant operand: a table is best indexed while it is still 8-bit, and the low-precision
  // passes go wrong on a Concat with a constant.
  const auto is_stored = [](Value x) { return x.is_constant() && x.is_quantized(); };
  if (std::any_of(mover->inputs.begin(), mover->inputs.end(), is_stored)) return Outcome::no_match();
  Values inputs = mover->inputs;
  for (Value& input : inputs) input = b.dequantize(input);
  return b.add(mover->op, inputs);
}

// Turns uint8 weights with zero point 128 into int8, since the integer kernels take only int8 weights with zero point
// 0.
Value signed_if_centred(Lowering& b, Value stored) {
  Quantization grid = stored.quantization();
  if (!stored.is_constant() || stored.dtype() != DType::uint8 || grid.zero_points != Ints(grid.scales.size(), 128)) {
    return stored;
  }
  grid.zero_points.assign(grid.scales.size(), 0);
  const Type type = stored.type().with_encoding({DType::int8, grid});
  const auto shifted = [type, weights = stored.constant()] { return weights.converted(type.encoding()); };
  return b.constant(Tensor::deferred(type, shifted), stored.name());
}

Outcome lower_dequantize(Lowering& b, const Dequantize&, const Node& n) {
  const Value stored = signed_if_centred(b, n.input(0));
  const Quantization& grid = stored.quantization();
  if (stored.is_constant() && byte_size(stored.dtype()) > 2) return b.constant(stored.constant().real());  // a bias

  const Type& type = n.output().type();
  Value x = emit_convert(b, stored, type);
  if (has_zero_points(grid)) {
    const Value zero_points = zero_points_of(b, grid, x.rank());
    x = emit_broadcasting(b, {"Subtract"},
                          {x, emit_convert(b, b.cast(zero_points, stored.dtype()), zero_points.type())}, type);
  }
  if (grid.scales == Floats{1}) return x;
  return emit_broadcasting(b, {"Multiply"}, {x, scales_of(b, grid, x.rank())}, type);
}

// A FakeQuantize straight to the integer range would be shorter, but the low-precision passes can then make the Convert
// after it wrap around.
Outcome lower_quantize(Lowering& b, const Quantize& op, const Node& n) {
  const Quantization& grid = op.to.quantization;
  Value x = b.dequantize(n.input(0));
  if (byte_size(op.to.dtype) <= 2) x = fake_quantize(b, x, op.to, grid);
  return emit_convert(b, steps_of(b, x, grid), n.output().type());
}

// A Convert that changes nothing, and that `finish` removes.
Outcome lower_reinterpret(Lowering& b, const Reinterpret&, const Node& n) {
  return emit_convert(b, n.input(0), n.output().type());
}

}  // namespace

LoweringPatterns quantization_patterns() {
  return {lowering_pattern<Dequantize, lower_round_trip>(), lowering_pattern<Dequantize, lower_before_movement>(),
          lowering_pattern<Dequantize, lower_dequantize>(), lowering_pattern<Quantize, lower_quantize>(),
          lowering_pattern<Reinterpret, lower_reinterpret>()};
}

}  // namespace opfit::openvino

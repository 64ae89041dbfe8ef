#include <algorithm>
#include <cmath>

#include "formats/openvino/import/converters.h"

namespace opfit::openvino {
namespace {

// Constants that are broadcast over a tensor, flattened to per-channel lists. If they vary along several axes (the
// groups of a convolution, blocks of weights), those axes are merged into one channel axis.
struct Channels {
  Shape shape;    // of the tensor, with the axes merged
  int axis = -1;  // -1 where nothing varies
  std::vector<Floats> lists;
};

std::optional<Channels> channels_of(const Shape& shape, const Values& operands) {
  const int rank = static_cast<int>(shape.size());
  int first = rank;
  int last = -1;
  Tensors tensors;
  for (const Value operand : operands) {
    const std::optional<Tensor> numbers = known_values(operand);
    if (!numbers || numbers->rank() > rank || numbers->count() == 0) return std::nullopt;
    Ints sizes = numbers->shape();
    sizes.insert(sizes.begin(), rank - numbers->rank(), 1);
    const std::optional<double> uniform = numbers->uniform();
    for (int axis = 0; axis < rank; ++axis) {
      if (sizes[axis] == 1) continue;
      if (shape[axis] != sizes[axis]) return std::nullopt;
      if (uniform) continue;
      first = std::min(first, axis);
      last = std::max(last, axis);
    }
    tensors.push_back(uniform ? Tensor::full(DType::float32, Ints(rank, 1), *uniform) : numbers->reshaped(sizes));
  }

  Channels channels{shape};
  Shape spread(rank, 1);
  if (last >= 0) {
    std::copy(shape.begin() + first, shape.begin() + last + 1, spread.begin() + first);
    if (!is_known(spread)) return std::nullopt;
    channels.shape.erase(channels.shape.begin() + first, channels.shape.begin() + last);
    channels.shape[first] = product(spread);
    channels.axis = first;
  }
  for (const Tensor& tensor : tensors) channels.lists.push_back(Op(Broadcast{spread}).run({tensor})[0].floats());
  return channels;
}

// The integers that represent the levels of a FakeQuantize: `count` of them, from `first`.
struct Levels {
  DType dtype;
  int64_t first;
  int64_t count;

  static Levels signed_ones(int64_t count) { return {count <= 256 ? DType::int8 : DType::int16, -(count / 2), count}; }
};

bool is_half_precision(const Floats& numbers) {
  const Tensor tensor = Tensor::of_floats(numbers);
  return tensor.cast(DType::float16).cast(DType::float32) == tensor;
}

// The scales and zero points that match a FakeQuantize's ranges. Nothing unless zero is one of the levels, to within
// the precision of the bounds.
std::optional<Encoding> grid_of(const Floats& lows, const Floats& highs, Levels levels, int axis) {
  const bool are_coarse = levels.count <= 256 && is_half_precision(lows) && is_half_precision(highs);
  Floats scales;
  Ints zero_points;
  for (size_t i = 0; i < lows.size(); ++i) {
    const double width = static_cast<double>(highs[i]) - lows[i];
    const double scale = width / static_cast<double>(levels.count - 1);
    if (!std::isnormal(static_cast<float>(scale)) || scale < 0) return std::nullopt;
    const double zero = -lows[i] / scale;
    const double slack = std::abs(zero * highs[i] / width) * (are_coarse ? 0x1p-10 : 0x1p-21);
    const double zero_point = std::round(zero) + static_cast<double>(levels.first);
    if (std::abs(zero - std::round(zero)) > std::max(slack, 1e-3)) return std::nullopt;
    if (zero_point < static_cast<double>(lowest(levels.dtype)) ||
        zero_point > static_cast<double>(highest(levels.dtype))) {
      return std::nullopt;
    }
    scales.push_back(static_cast<float>(scale));
    zero_points.push_back(static_cast<int64_t>(zero_point));
  }
  return Encoding{levels.dtype, Quantization::per_axis(std::move(scales), std::move(zero_points), axis)};
}

// The encoding that matches a FakeQuantize's output range. Nothing if there is none, or if input_low is not below
// input_high.
std::optional<std::pair<Channels, Encoding>> output_grid(const Node& n) {
  const Value x = n.input(0);
  const int64_t count = n.attributes.integer("levels");
  if (x.dtype() != DType::float32 || count < 3 || count > 65536) return std::nullopt;
  const std::optional<Channels> in = channels_of(x.shape(), {n.input(1), n.input(2)});
  const std::optional<Channels> out = channels_of(x.shape(), {n.input(3), n.input(4)});
  if (!in || !out || !std::equal(in->lists[0].begin(), in->lists[0].end(), in->lists[1].begin(), std::less<>())) {
    return std::nullopt;
  }
  const std::optional<Encoding> grid = grid_of(out->lists[0], out->lists[1], Levels::signed_ones(count), out->axis);
  return grid ? std::optional(std::pair(*out, *grid)) : std::nullopt;
}

// A FakeQuantize whose output range is the whole range of an integer dtype just quantizes: its result is the stored
// integers, as floats. Null for any other.
Value as_stored_integers(Builder& b, const Node& n, Value x) {
  for (const DType dtype : {DType::uint8, DType::int8, DType::uint16, DType::int16}) {
    const Levels levels{dtype, lowest(dtype), highest(dtype) - lowest(dtype) + 1};
    if (n.attributes.integer("levels") != levels.count || known_scalar(n.input(3)) != lowest(dtype) ||
        known_scalar(n.input(4)) != highest(dtype)) {
      continue;
    }
    const std::optional<Channels> in = channels_of(x.shape(), {n.input(1), n.input(2)});
    const std::optional<Encoding> grid = in ? grid_of(in->lists[0], in->lists[1], levels, in->axis) : std::nullopt;
    if (!grid || in->shape != x.shape() || x.is_constant()) return {};
    return b.cast(b.add(Reinterpret{}, b.add(Quantize{*grid}, x)), DType::float32);
  }
  return {};
}

Value folded(Builder& b, Value x) {
  const std::optional<Tensor> values = x.is_constant() ? std::nullopt : known_values(x);
  return values ? b.constant(*values) : x;
}

Outcome import_fake_quantize(Builder& b, const Node& n) {
  choice(n, "auto_broadcast", {"numpy", "none", "explicit"});
  const int64_t count = n.attributes.integer("levels");
  if (count < 2) return refuse("levels is {}, but must be 2 or more", count);
  Value x = folded(b, n.input(0));
  const Value in_low = folded(b, n.input(1));
  const Value in_high = folded(b, n.input(2));
  const Value out_low = folded(b, n.input(3));
  const Value out_high = folded(b, n.input(4));
  const Value in_width = b.minus(in_high, in_low);
  const Value out_width = b.minus(out_high, out_low);

  if (const auto grid = output_grid(n)) {
    if (const Value stored = as_stored_integers(b, n, x)) return stored;
    const auto& [channels, encoding] = *grid;
    if (known_scalar(b.minus(in_low, out_low)) != 0 || known_scalar(b.minus(in_high, out_high)) != 0) {
      const Value factor = b.divide(out_width, in_width);
      x = b.plus(b.times(x, factor), b.minus(out_low, b.times(in_low, factor)));
    }
    if (count <= highest(encoding.dtype) - lowest(encoding.dtype)) {
      x = channels.axis < 0 ? b.clip(x, channels.lists[0][0], channels.lists[1][0])
                            : b.minimum(b.maximum(x, out_low), out_high);
    }
    return b.reshape(b.dequantize(b.add(Quantize{encoding}, b.reshape(x, channels.shape))), x.shape());
  }

  const auto steps = static_cast<double>(count - 1);
  const auto on_levels = [&](Value within) {
    const Value level = b.unary(UnaryFn::round, b.times(b.minus(within, in_low), b.divide(steps, in_width)));
    return b.plus(b.times(level, b.divide(out_width, steps)), out_low);
  };
  if (known_scalar(b.less(in_low, in_high)) == 1) return on_levels(b.minimum(b.maximum(x, in_low), in_high));
  return b.select(b.less_equal(x, b.minimum(in_low, in_high)), out_low,
                  b.select(b.less(b.maximum(in_low, in_high), x), out_high, on_levels(x)));
}

Outcome import_odd_constant(Builder& b, const Node& n) {
  // The 16 levels of NF4, the 4-bit NormalFloat type.
  static const Floats kLevels{-1.0F,         -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F,
                              -0.091050036F, 0.0F,        0.0795803F,   0.1609302F,   0.2461123F,   0.33791524F,
                              0.44070983F,   0.562617F,   0.72295684F,  1.0F};
  choice(n, "element_type", {"nf4"});
  const Tensor bytes = n.attributes.tensor(kBytes);
  const Ints shape = n.attributes.integers("shape");
  require(element_count(shape) <= 2 * bytes.count(), "the shape {} takes more than its {} bytes", shape, bytes.count());
  return b.constant(Tensor::deferred({DType::float32, to_shape(shape)}, [=] {
    Tensor result = Tensor::uninitialized(DType::float32, shape);
    const std::span<const uint8_t> pairs = bytes.values<uint8_t>();
    size_t i = 0;
    for (float& value : result.writable<float>()) {
      value = kLevels[pairs[i / 2] >> (i % 2 * 4) & 15];
      ++i;
    }
    return result;
  }));
}

bool is_narrow_integer(DType dtype) { return is_integer(dtype) && byte_size(dtype) <= 2; }

bool is_scaled_next(Value converted) {
  const Node* user = converted.only_user();
  if (!user || user->is_core()) return false;
  return same_letters(user->type, "Multiply") || (same_letters(user->type, "Subtract") && user->input(0) == converted);
}

// If `x` was made by `convert_stored` or `as_stored_integers`, the integers that it was made from. Otherwise null.
Value integers_behind(Value x) {
  if (x.dtype() != DType::float32 || (!x.made_by<Dequantize>() && !x.made_by<Cast>())) return {};
  const Value stored = x.producer()->input(0);
  if (x.made_by<Cast>()) return stored.made_by<Reinterpret>() ? stored : Value();
  return stored.is_constant() && stored.quantization() == Quantization::per_tensor(1, 0) ? stored : Value();
}

}  // namespace

bool rounds_to_8_bits(const Node& fake_quantize) {
  return static_cast<bool>(attempt([&] {
    const auto grid = output_grid(fake_quantize);
    return grid && grid->second.dtype == DType::int8 ? Outcome(Values{}) : Outcome::no_match();
  }));
}

Value convert_stored(Builder& b, const Node& convert) {
  constexpr int64_t kManyWeights = 64;
  const Value x = convert.input(0);
  const DType to = dtype_attribute(convert, "destination_type", "");
  if (const Value stored = integers_behind(x); stored && !stored.is_constant() && stored.dtype() == to) return stored;
  if (!x.is_constant() || !is_narrow_integer(x.dtype())) return {};

  Tensor stored = x.constant();
  if (!is_computable(stored.dtype())) {
    const Type bytes = x.type().with_dtype(stored.dtype() == DType::int4 ? DType::int8 : DType::uint8);
    stored = Tensor::deferred(bytes, [packed = stored] { return packed.widened(); });
  }
  const bool are_weights = to == DType::float32 && (stored.count() >= kManyWeights || is_scaled_next(convert.output()));
  if (!are_weights) return b.cast(b.constant(stored), to);
  return b.dequantize(b.constant(stored.with_quantization(Quantization::per_tensor(1, 0)), x.name()));
}

Value as_dequantized(Builder& b, Value x, Value scale) {
  Value zero_point = b.scalar(0);
  if (const auto* op = x.made_by<Binary>(); op && op->fn == BinaryFn::sub) {
    zero_point = x.producer()->input(1);
    if (x.producer()->input(0).shape() != x.shape()) return {};
    x = x.producer()->input(0);
  }
  const Value stored = integers_behind(x);
  const std::optional<Channels> channels = stored ? channels_of(x.shape(), {scale, zero_point}) : std::nullopt;
  if (!channels) return {};

  Ints zero_points;
  for (const float zero : channels->lists[1]) {
    const bool fits =
        zero >= static_cast<float>(lowest(stored.dtype())) && zero <= static_cast<float>(highest(stored.dtype()));
    if (!fits || std::abs(zero - std::round(zero)) > 1e-3F) return {};
    zero_points.push_back(std::llround(zero));
  }
  const Floats& scales = channels->lists[0];
  if (!std::all_of(scales.begin(), scales.end(), [](float each) { return each > 0 && std::isfinite(each); })) return {};
  Quantization grid = Quantization::per_axis(scales, zero_points, channels->axis);
  if (stored.is_constant()) {
    const Tensor weights = stored.constant().reshaped(to_ints(channels->shape)).with_quantization(grid);
    return b.reshape(b.dequantize(b.constant(weights, stored.name())), x.shape());
  }

  // The preceding Quantize derived its scales from a range, so they may differ from these by a rounding error. If so,
  // use its scales.
  const Quantization& before = stored.producer()->input(0).quantization();
  const auto is_close = [](float a, float c) { return std::abs(a - c) <= 1e-6F * c; };
  if (before.axis == grid.axis && before.zero_points == grid.zero_points &&
      std::equal(scales.begin(), scales.end(), before.scales.begin(), is_close)) {
    grid = before;
  }
  return b.reshape(b.dequantize(b.add(Reinterpret{grid}, b.reshape(stored, channels->shape))), x.shape());
}

OpConverters quantization_converters() {
  return {{"FakeQuantize", import_fake_quantize}, {"Const", import_odd_constant}};
}

}  // namespace opfit::openvino

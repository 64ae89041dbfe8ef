#include "formats/tensorflow/import/quantization.h"

#include <algorithm>
#include <cmath>

#include "formats/tensorflow/import/families.h"

// FakeQuant becomes Quantize and Dequantize, which later passes fold into integer layers.
namespace opfit::tensorflow::importing {
namespace {

// The levels of one range, counted from real zero. The arithmetic is TensorFlow's, in float32, since a symmetric range
// puts zero exactly between two levels.
struct Grid {
  float scale = 1;
  float inverse_scale = 1;
  float lowest_level = 0;
  float highest_level = 0;
  int64_t zero_point = 0;  // for signed storage

  float low() const { return lowest_level * scale; }
  float high() const { return highest_level * scale; }
  float level_of(float x) const {
    return std::floor((std::fmin(std::fmax(x, low()), high()) - low()) * inverse_scale + lowest_level + 0.5F);
  }
};

// The range is nudged so that zero is one of the levels. An untrained range, from 0 to 0, turns everything into 0.
Grid grid_of(float low, float high, int64_t bits, bool is_narrow) {
  if (low == 0 && high == 0) return {};
  const float first = is_narrow ? 1 : 0;
  const auto last = static_cast<float>((1 << bits) - 1);
  const float scale = (high - low) / (last - first);
  require(low < high && std::isnormal(scale), "{} to {} is no valid range", low, high);
  const float zero = std::round(std::clamp(first - low / scale, first, last));
  return {scale, (last - first) / (high - low), first - zero, last - zero,
          static_cast<int64_t>(zero) - (1 << (bits - 1))};
}

Encoding encoding_of(const std::vector<Grid>& grids, int axis) {
  Floats scales;
  Ints zero_points;
  for (const Grid& grid : grids) {
    scales.push_back(grid.scale);
    zero_points.push_back(grid.zero_point);
  }
  return {DType::int8, Quantization::per_axis(scales, zero_points, axis)};
}

// Rounds as TensorFlow does, with ties upwards, where Quantize would round them to even.
Tensor quantized_weights(const Tensor& weights, const std::vector<Grid>& grids) {
  Tensor stored = Tensor::uninitialized(DType::int8, weights.shape());
  const std::span<int8_t> integers = stored.writable<int8_t>();
  const Floats values = weights.floats();
  for (size_t i = 0; i < values.size(); ++i) {
    const Grid& grid = grids[i % grids.size()];
    integers[i] = static_cast<int8_t>(static_cast<int64_t>(grid.level_of(values[i])) + grid.zero_point);
  }
  return stored.with_quantization(encoding_of(grids, weights.rank() - 1).quantization);
}

// For what integer kernels do not take: more than 8 bits, or an activation with a range for each channel.
Value rounded_in_float(Builder& b, Value x, const std::vector<Grid>& grids) {
  const auto each = [&](const auto& member) {
    Floats values;
    for (const Grid& grid : grids) values.push_back(std::invoke(member, grid));
    const Value vector = b.constant(Tensor::of_floats(values));
    return grids.size() == 1 ? b.reshape(vector, {}) : vector;
  };
  const Value level = b.unary(UnaryFn::floor, b.plus(b.times(x, each(&Grid::inverse_scale)), 0.5));
  return b.times(b.minimum(b.maximum(level, each(&Grid::lowest_level)), each(&Grid::highest_level)),
                 each(&Grid::scale));
}

// There is one range, or one for each index of the last axis.
Outcome fake_quantized(Builder& b, const Node& n, const Floats& lows, const Floats& highs) {
  const Value x = n.input(0);
  const int64_t bits = n.attributes.integer("num_bits", 8);
  const bool is_narrow = n.attributes.flag("narrow_range");
  if (bits < 2 || bits > 16) return refuse("num_bits is {}, not 2 to 16", bits);
  if (lows.empty() || lows.size() != highs.size() || (lows.size() != 1 && x.dim(-1) != std::ssize(lows)))
    return refuse("it has {} minima and {} maxima for {}", lows.size(), highs.size(), x.type());
  std::vector<Grid> grids;
  for (size_t i = 0; i < lows.size(); ++i) grids.push_back(grid_of(lows[i], highs[i], bits, is_narrow));

  if (bits > 8) return rounded_in_float(b, x, grids);
  if (const std::optional<Tensor> weights = known_values(x))
    return b.dequantize(b.constant(quantized_weights(*weights, grids), x.name()));
  const Grid& grid = grids[0];
  if (grids.size() > 1 || grid.low() == grid.high()) return rounded_in_float(b, x, grids);
  const Value within = bits < 8 || is_narrow ? b.clip(x, grid.low(), grid.high()) : x;
  return b.dequantize(b.add(Quantize{encoding_of(grids, 0)}, within));
}

Outcome import_fixed_range(Builder& b, const Node& n) {
  return fake_quantized(b, n, {static_cast<float>(n.attributes.number("min", -6))},
                        {static_cast<float>(n.attributes.number("max", 6))});
}

Outcome import_learned_range(Builder& b, const Node& n) {
  const std::optional<Tensor> lows = known_values(n.input(1));
  const std::optional<Tensor> highs = known_values(n.input(2));
  if (!lows || !highs)
    return refuse("its range is computed at run time, as in training; export the model for inference");
  return fake_quantized(b, n, lows->floats(), highs->floats());
}

// (integers, minimum, maximum), as the tool that shrinks a frozen graph's weights writes it.
Outcome import_dequantize(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const std::optional<double> low = known_scalar(n.input(1));
  const std::optional<double> high = known_scalar(n.input(2));
  if (!is_integer(x.dtype()) || byte_size(x.dtype()) != 1 || !low || !high || n.attributes.integer("axis", -1) != -1 ||
      type_attribute(n, "dtype", DType::float32) != DType::float32) {
    return refuse("it is supported only from 8 bits to float32, with one constant range");
  }
  const std::string mode = n.attributes.text("mode", "MIN_COMBINED");
  const auto first = static_cast<double>(lowest(x.dtype()));
  auto scale = static_cast<float>((*high - *low) / 255);
  double offset = *low - first * scale;  // the real value of the integer 0
  if (mode == "SCALED") {
    const double below = first == 0 ? 0 : *low / (first + (n.attributes.flag("narrow_range") ? 1 : 0));
    scale = static_cast<float>(std::max(below, *high / static_cast<double>(highest(x.dtype()))));
    offset = 0;
  } else if (mode == "MIN_FIRST") {
    if (scale != 0) offset = (std::round(static_cast<float>(*low) / scale) - first) * scale;
  } else if (mode != "MIN_COMBINED") {
    return refuse("the mode {} is not supported", mode);
  }
  const double zero_point = -offset / scale;
  if (x.is_constant() && scale > 0 && zero_point == std::round(zero_point) && zero_point >= first &&
      zero_point <= first + 255) {
    const Quantization grid = Quantization::per_tensor(scale, static_cast<int64_t>(zero_point));
    return b.dequantize(b.constant(x.constant().with_quantization(grid), x.name()));
  }
  return b.plus(b.times(b.cast(x, DType::float32), scale), offset);
}

Encoding as_unsigned(Encoding encoding) {
  if (encoding.dtype != DType::int8) return encoding;
  for (int64_t& zero_point : encoding.quantization.zero_points) zero_point -= lowest(DType::int8);
  return {DType::uint8, encoding.quantization};
}

}  // namespace

void choose_quantized_storage(Graph& graph) {
  bool has_zero_points = false;
  for (const Node* n : graph.nodes()) {
    if (!n->as<Dequantize>() || !n->input(0).is_constant() || n->input(0).dtype() != DType::int8) continue;
    if (n->input(0).quantization().is_per_axis()) return;
    has_zero_points = has_zero_points || n->input(0).quantization().zero_point() != 0;
  }
  if (!has_zero_points) return;
  graph = rebuilt(graph, [](Builder& b, const Node& n, Values inputs) {
    if (const auto* op = n.as<Quantize>()) return b.add_all(Quantize{as_unsigned(op->to)}, inputs);
    if (n.as<Dequantize>() && inputs[0].is_constant()) {
      inputs[0] = b.constant(inputs[0].constant().converted(as_unsigned(inputs[0].encoding())), inputs[0].name());
    }
    return b.copy(n, inputs);
  });
}

CheckedConverters quantization_converters() {
  return {
      {"Dequantize", import_dequantize, "mode narrow_range axis dtype"},
      {"FakeQuantWithMinMaxArgs", import_fixed_range, "min max num_bits narrow_range"},
      {"FakeQuantWithMinMaxVars", import_learned_range, "num_bits narrow_range"},
      {"FakeQuantWithMinMaxVarsPerChannel", import_learned_range, "num_bits narrow_range"},
  };
}

}  // namespace opfit::tensorflow::importing

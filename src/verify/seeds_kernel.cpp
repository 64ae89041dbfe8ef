#include <algorithm>
#include <cmath>

#include "graph/error.h"
#include "ops/all.h"
#include "verify/seeded_sites.h"
#include "verify/seeds.h"
#include "verify/sizes.h"

namespace opfit {
namespace {

// What the uses of an input ask of its values.
struct Demands {
  std::optional<int64_t> below;       // it indexes an axis of this size
  std::optional<double> compared_to;  // it chooses a mode, by being equal to this or not
  bool positive = false;
};

void bound(Demands& demands, Dim size, const Bindings& sizes) {
  const Dim known = size.substituted(sizes);
  const int64_t limit = known.is_known() ? known.value() : 1;
  demands.below = std::min(limit, demands.below.value_or(limit));
}

bool passes_values_on(const Node& node, size_t operand) {
  const Traits& traits = node.op.traits();
  if (node.as<Gather>() || node.as<GatherND>() || node.as<GatherElements>()) return operand == 0;
  return (traits.nature == Nature::movement && static_cast<int>(operand) < traits.data_inputs) || node.as<Cast>() ||
         node.as<Dequantize>() || node.as<Reinterpret>() || (node.as<Select>() && operand > 0);
}

void note_index_use(Demands& demands, const Node& node, size_t operand, const Bindings& sizes) {
  const Value data = node.inputs[0];
  if (node.as<RoiAlign>() && operand == 2) bound(demands, data.dim(0), sizes);
  if (operand != 1) return;
  if (const auto* op = node.as<Gather>()) bound(demands, data.dim(op->axis), sizes);
  if (const auto* op = node.as<GatherElements>()) bound(demands, data.dim(op->axis), sizes);
  if (const auto* op = node.as<ScatterElements>()) bound(demands, data.dim(op->axis), sizes);
  if (node.as<GatherND>() || node.as<ScatterND>()) {
    const int first = node.as<GatherND>() ? node.as<GatherND>()->batch_dims : 0;
    for (int i = 0; i < node.inputs[1].dim(-1).value(); ++i) bound(demands, data.dim(first + i), sizes);
  }
}

void note_arithmetic_use(Demands& demands, const Node& node, size_t operand) {
  if (const auto* op = node.as<Unary>()) {
    demands.positive |= op->fn == UnaryFn::sqrt || op->fn == UnaryFn::rsqrt || op->fn == UnaryFn::log;
  }
  if (const auto* op = node.as<Binary>()) {
    const bool divides = op->fn == BinaryFn::div || op->fn == BinaryFn::floor_div || op->fn == BinaryFn::floor_mod ||
                         op->fn == BinaryFn::trunc_mod;
    demands.positive |= operand == 1 ? divides : op->fn == BinaryFn::pow;
    const Value other = node.inputs[1 - operand];
    const int64_t choices = op->fn == BinaryFn::equal && other.is_constant() ? other.constant().count() : 0;
    if (choices == 1) demands.compared_to = std::max(other.constant().item(), demands.compared_to.value_or(-kInfinity));
    if (choices > 1 && other.constant().ints() == axis_range(0, choices)) bound(demands, choices, {});  // a one-hot
  }
  demands.positive |= node.as<AsDim>() != nullptr;
}

Demands demands_on(Value input, const Bindings& sizes) {
  Demands demands;
  ValueSet seen = {input};
  for (Values pending = {input}; !pending.empty();) {
    const Value x = pending.back();
    pending.pop_back();
    const auto follow = [&](Value next) {
      if (seen.insert(next).second) pending.push_back(next);
    };
    for (const Node* user : x.users()) {
      for (size_t operand = 0; user->is_core() && operand < user->inputs.size(); ++operand) {
        if (user->inputs[operand] != x) continue;
        note_index_use(demands, *user, operand, sizes);
        note_arithmetic_use(demands, *user, operand);
        if (passes_values_on(*user, operand)) follow(user->output());
        for (const Body& body : user->bodies) {  // its last inputs are the node's
          const auto& ports = body.graph->inputs();
          const size_t from_end = user->inputs.size() - operand;
          if (from_end <= ports.size()) follow(ports[ports.size() - from_end].value);
        }
      }
    }
  }
  return demands;
}

// SplitMix64, so that every standard library gives the same numbers.
class Noise {
 public:
  explicit Noise(uint64_t seed) : state_(seed) {}

  double next() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return static_cast<double>((z ^ (z >> 31)) >> 11) * 0x1p-53;
  }

 private:
  uint64_t state_;
};

// In [0, 1): a wave along each axis, with some noise.
std::vector<double> waves(const Ints& shape, Noise& noise) {
  std::vector<double> values = {0};
  for (const int64_t size : shape) {
    const double step = (8 + 24 * noise.next()) / static_cast<double>(std::clamp<int64_t>(size, 1, 512));
    const double phase = 6 * noise.next();
    std::vector<double> offsets;
    for (int64_t i = 0; i < size; ++i) offsets.push_back(1.5 * std::sin(phase + step * static_cast<double>(i)));
    std::vector<double> grown;
    grown.reserve(values.size() * size);
    for (const double value : values) {
      for (const double offset : offsets) grown.push_back(value + offset);
    }
    values = std::move(grown);
  }
  for (double& value : values) value = 0.425 * (1 + std::sin(value)) + 0.15 * noise.next();
  return values;
}

// For integers the upper end is left out.
std::pair<double, double> range_of(const Type& type, const Demands& demands, int seed) {
  const double first = demands.positive ? 1 : 0;
  if (demands.below) {
    const int64_t below = is_integer(type.kind) ? std::min(*demands.below - 1, highest(type.kind)) + 1 : *demands.below;
    return {0, static_cast<double>(below)};
  }
  if (is_float(type.kind)) return {demands.positive ? 0.1 : -(seed % 2), 1};
  if (type.kind == Kind::boolean) return {0, 2};
  if (!type.is_quantized() && type.count() == 1) {
    const double value = demands.compared_to.value_or(1);
    return {value, value + 1};
  }
  if (byte_size(type.kind) == 1) return {demands.positive ? 1 : lowest(type.kind), highest(type.kind) + 1};
  if (byte_size(type.kind) == 2) return {is_signed(type.kind) && !demands.positive ? -8000 : first, 8000};
  return {first, demands.positive ? 5 : 2};  // masks and flags take nothing else
}

}  // namespace

Tensors seeded_inputs(const Graph& graph, size_t count, const Bindings& sizes, int seed) {
  constexpr int64_t kSmoothFrom = 4096;
  Tensors inputs;
  for (size_t i = 0; i < count; ++i) {
    const Port& port = graph.inputs().at(i);
    const Type type = substituted(port.value.type(), sizes);
    require(type.is_static(), "the input \"{}\" has no shape; give one with --shape, or give --data", port.name);
    require(is_computable(type.kind), "the input \"{}\" is {}, which opfit cannot make up", port.name, type);
    const Ints shape = to_ints(type.shape);
    if (const std::optional<Grid> grid = grid_of_sites(port.value)) {
      inputs.push_back(seeded_sites(*grid, shape[0], seed));
      continue;
    }
    const Tensor room = Tensor::uninitialized(Kind::float64, shape);  // refuses a size beyond the limits
    const Demands demands = demands_on(port.value, sizes);
    const auto [low, high] = range_of(type, demands, seed);

    Noise noise(static_cast<uint64_t>(seed) << 32 | i);
    const bool is_smooth = room.count() >= kSmoothFrom && !demands.below;
    std::vector<double> values = is_smooth ? waves(shape, noise) : std::vector<double>(room.count());
    for (double& value : values) {
      value = low + (is_smooth ? value : noise.next()) * (high - low);
      if (!is_float(type.kind) || demands.below) value = std::floor(value);
    }
    inputs.push_back(Tensor::of(shape, values).cast(type.kind).with_quantization(type.quantization));
  }
  return inputs;
}

}  // namespace opfit

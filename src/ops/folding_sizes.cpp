#include <algorithm>
#include <cmath>

#include "ops/folding.h"
#include "support/lists.h"

// Shape arithmetic: ops on small tensors whose elements are symbolic.
namespace opfit {
namespace {

bool holds_sizes(DType dtype) {
  return dtype == DType::int64 || dtype == DType::int32 || dtype == DType::float32 || dtype == DType::float64;
}

// As known_dims, but also accepts float constants that are whole numbers once multiplied by `factor`. Frameworks often
// cast sizes to float and back.
std::optional<Shape> whole_numbers(Value x, double factor = 1) {
  if (!x.is_constant() || !x.is_float()) return factor == 1 ? known_dims(x) : std::nullopt;
  if (x.constant().count() > kMostSymbolicElements) return std::nullopt;
  Shape values;
  for (const float value : x.constant().floats()) {
    const double scaled = value * factor;
    if (scaled != std::floor(scaled) || std::abs(scaled) > 1e7) return std::nullopt;
    values.emplace_back(static_cast<int64_t>(scaled));
  }
  return values;
}

Shape picked(const Shape& pool, const Tensor& positions) {
  Shape values;
  for (const int64_t position : positions.ints()) values.push_back(checked_at(pool, position, "the sizes"));
  return values;
}

Tensor positions_in(Value x, int64_t first) {
  return Tensor::of_ints(axis_range(first, first + x.type().count().value())).reshaped(to_ints(x.shape()));
}

std::optional<Shape> broadcast_elements(Value x, const Shape& shape, double factor = 1) {
  const std::optional<Shape> values = whole_numbers(x, factor);
  if (!values) return std::nullopt;
  return picked(*values, Op(Broadcast{shape}).run({positions_in(x, 0)})[0]);
}

// Folds a movement op on symbolic elements: runs its kernel on the elements' indices, then looks the Dims up by index.
std::optional<Shape> moved(const Op& op, const Values& inputs) {
  Shape pool;
  Tensors tensors;
  for (const Value input : inputs) {
    if (std::ssize(tensors) >= op.traits().data_inputs) {
      if (!input.is_constant()) return std::nullopt;
      tensors.push_back(input.constant());
      continue;
    }
    const std::optional<Shape> values = whole_numbers(input);
    if (!values) return std::nullopt;
    tensors.push_back(positions_in(input, std::ssize(pool)));
    pool.insert(pool.end(), values->begin(), values->end());
  }
  return picked(pool, op.run(tensors)[0]);
}

std::optional<Dim> truth(std::optional<bool> answer, bool negated) {
  return answer ? std::optional<Dim>(*answer != negated ? 1 : 0) : std::nullopt;
}

std::optional<Dim> combined(BinaryFn fn, Dim a, Dim b, bool in_floats) {
  const bool rounds_down = a.low() >= 0 && b.low() >= 0;
  switch (fn) {
      // clang-format off
    case BinaryFn::add: return a + b;
    case BinaryFn::sub: return a - b;
    case BinaryFn::mul: return a * b;
    case BinaryFn::min: return min(a, b);
    case BinaryFn::max: return max(a, b);
    case BinaryFn::floor_div: return floor_div(a, b);
    case BinaryFn::floor_mod: return floor_mod(a, b);
    case BinaryFn::equal: return truth(is_equal(a, b), false);
    case BinaryFn::not_equal: return truth(is_equal(a, b), true);
    case BinaryFn::less: return truth(is_less(a, b), false);
    case BinaryFn::less_equal: return truth(is_less(b, a), true);
    // clang-format on
    case BinaryFn::div:
      if (floor_mod(a, b) == 0 || (rounds_down && !in_floats)) return floor_div(a, b);
      if (b.low() >= 0 && !in_floats) return floor_div(max(a, 0), b) - floor_div(max(-a, 0), b);
      return std::nullopt;
    case BinaryFn::trunc_mod:
      return rounds_down ? std::optional(floor_mod(a, b)) : std::nullopt;
    default:
      return std::nullopt;
  }
}

std::optional<Shape> combined(BinaryFn fn, const Values& inputs, const Shape& shape) {
  std::optional<Shape> a = broadcast_elements(inputs[0], shape);
  const std::optional<Shape> b = broadcast_elements(inputs[1], shape);
  if (!a || !b) return std::nullopt;
  for (size_t i = 0; i < a->size(); ++i) {
    const std::optional<Dim> result = combined(fn, (*a)[i], (*b)[i], inputs[0].is_float());
    if (!result) return std::nullopt;
    (*a)[i] = *result;
  }
  return a;
}

// Folds the floor or ceiling of a size that was divided in float by a whole number, or multiplied by a multiple of
// 1/256.
std::optional<Shape> rounded_ratio(Value x, bool up) {
  constexpr int64_t kFractions = 256;
  const auto* op = x.made_by<Binary>();
  if (!op || (op->fn != BinaryFn::div && op->fn != BinaryFn::mul)) return std::nullopt;
  const bool divides = op->fn == BinaryFn::div;
  std::optional<Shape> a = broadcast_elements(x.producer()->input(0), x.shape());
  const std::optional<Shape> b = broadcast_elements(x.producer()->input(1), x.shape(), divides ? 1 : kFractions);
  if (!a || !b) return std::nullopt;
  for (size_t i = 0; i < a->size(); ++i) {
    if ((*a)[i].low() < 0 || (*b)[i].low() <= 0) return std::nullopt;
    const Dim top = divides ? (*a)[i] : (*a)[i] * (*b)[i];
    const Dim bottom = divides ? (*b)[i] : kFractions;
    (*a)[i] = up ? ceil_div(top, bottom) : floor_div(top, bottom);
  }
  return a;
}

std::optional<Shape> mapped(UnaryFn fn, Value x) {
  std::optional<Shape> values = whole_numbers(x);
  if (fn == UnaryFn::floor || fn == UnaryFn::ceil) return values ? values : rounded_ratio(x, fn == UnaryFn::ceil);
  if (!values || (fn != UnaryFn::neg && fn != UnaryFn::abs)) return std::nullopt;
  for (Dim& value : *values) value = fn == UnaryFn::neg ? -value : max(value, -value);
  return values;
}

std::optional<Shape> reduced(ReduceFn fn, Value x) {
  const std::optional<Shape> values = whole_numbers(x);
  if (!values || values->empty()) return std::nullopt;
  if (fn == ReduceFn::prod) return Shape{product(*values)};
  if (fn != ReduceFn::sum && fn != ReduceFn::min && fn != ReduceFn::max) return std::nullopt;
  Dim result = values->front();
  for (const Dim next : std::span(*values).subspan(1)) {
    result = fn == ReduceFn::sum ? result + next : fn == ReduceFn::min ? min(result, next) : max(result, next);
  }
  return Shape{result};
}

std::optional<Shape> selected(const Values& inputs, const Shape& shape) {
  std::optional<Shape> choices = broadcast_elements(inputs[0], shape);
  const std::optional<Shape> if_true = broadcast_elements(inputs[1], shape);
  const std::optional<Shape> if_false = broadcast_elements(inputs[2], shape);
  if (!choices || !if_true || !if_false) return std::nullopt;
  for (size_t i = 0; i < choices->size(); ++i) (*choices)[i] = (*choices)[i] == 0 ? (*if_false)[i] : (*if_true)[i];
  return choices;
}

std::optional<Shape> elements(const Op& op, const Values& inputs, const Type& output) {
  if (const auto* unary = op.as<Unary>()) return mapped(unary->fn, inputs[0]);
  if (op.as<Cast>() && holds_sizes(output.dtype)) {
    return is_integer(output.dtype) && inputs[0].is_float() ? mapped(UnaryFn::floor, inputs[0]) : known_dims(inputs[0]);
  }
  if (std::none_of(inputs.begin(), inputs.end(), [](Value x) { return x.made_by<Dims>(); })) return std::nullopt;

  if (const auto* binary = op.as<Binary>()) return combined(binary->fn, inputs, output.shape);
  if (op.as<Select>()) return selected(inputs, output.shape);
  if (const auto* reduce = op.as<Reduce>(); reduce && output.count() == 1) return reduced(reduce->fn, inputs[0]);
  Shape symbols;
  op.collect_symbols(symbols);
  if (op.traits().category == OpCategory::movement && !op.as<Pad>() && symbols.empty()) return moved(op, inputs);
  return std::nullopt;
}

// One element of a shape tensor, if known. Looks through the ops that assemble a shape from known and unknown parts.
std::optional<Dim> element(Value x, int64_t index, int levels) {
  if (const std::optional<Shape> values = known_dims(x)) return checked_at(*values, index, "the sizes");
  const Node* producer = x.producer();
  if (levels == 0 || !producer || !producer->is_core() || !is_integer(x.dtype())) return std::nullopt;
  if (const auto* symbol = x.made_by<AsDim>()) return symbol->symbol;
  if (x.made_by<Reshape>() || (x.made_by<Cast>() && holds_sizes(x.dtype()))) {
    return element(producer->input(0), index, levels - 1);
  }
  if (x.rank() != 1) return std::nullopt;
  if (const auto* slice = x.made_by<Slice>(); slice && slice->ranges[0].start.is_known()) {
    return element(producer->input(0), slice->ranges[0].start.value() + index * slice->ranges[0].step, levels - 1);
  }
  if (!x.made_by<Concat>()) return std::nullopt;
  for (const Value part : producer->inputs) {
    if (!part.dim(0).is_known()) break;
    if (index < part.dim(0).value()) return element(part, index, levels - 1);
    index -= part.dim(0).value();
  }
  return std::nullopt;
}

}  // namespace

std::optional<Shape> known_dims(Value x) {
  if (const auto* dims = x.made_by<Dims>()) return dims->values;
  if (!x.is_constant() || x.is_quantized() || x.constant().count() > kMostSymbolicElements) return std::nullopt;
  if (!is_integer(x.dtype()) && x.dtype() != DType::boolean) return std::nullopt;
  return to_shape(x.constant().ints());
}

std::optional<Value> fold_sizes(Builder& b, const Op& op, const Values& inputs, const Type& output) {
  if (inputs.empty() || !output.is_static() || output.is_quantized()) return std::nullopt;
  if (output.count().value() > kMostSymbolicElements) return std::nullopt;
  const Outcome folded = attempt([&]() -> Outcome {
    const std::optional<Shape> values = elements(op, inputs, output);
    if (!values) return Outcome::no_match();
    const Ints shape = to_ints(output.shape);
    if (is_known(*values)) return b.constant(Tensor::of_ints(to_ints(*values), output.dtype).reshaped(shape));
    return b.add(Dims{output.dtype, shape, *values}, Values{});
  });
  return folded ? std::optional(folded.values[0]) : std::nullopt;
}

Shape Builder::to_dims(Value x, bool are_sizes) {
  if (x.is_constant()) return to_shape(x.constant().ints());
  require(x.type().is_static() && x.type().count().value() <= kMostSymbolicElements,
          "sizes are taken from {}, whose length must be fixed and small", x.type());
  if (x.is_float() || !holds_sizes(x.dtype())) x = cast(x, DType::int64);
  const int64_t count = x.type().count().value();
  Shape values;
  for (int64_t i = 0; i < count; ++i) {
    if (const std::optional<Dim> value = element(x, i, 8)) {
      values.push_back(*value);
      continue;
    }
    values.push_back(are_sizes ? Dim::symbol() : Dim::signed_symbol());
    add_verbatim(AsDim{values.back()}, {count == 1 ? x : slice(reshape(x, {count}), 0, i, 1)});
  }
  return values;
}

}  // namespace opfit

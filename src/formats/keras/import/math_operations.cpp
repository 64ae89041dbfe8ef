#include "formats/common/arrays.h"
#include "formats/common/einsum.h"
#include "formats/keras/import/converters.h"

namespace opfit::keras::importing {
namespace {

bool has_fractions(const Call& c, const std::string& name) {
  if (c.kind(name) != Call::Kind::list) return c.kind(name) == Call::Kind::number;
  for (size_t i = 0; i < c.length(name); ++i) {
    if (has_fractions(c, fmt::format("{}/{}", name, i))) return true;
  }
  return false;
}

// Two operands in one dtype. A constant takes the tensor's, and integers that meet floats become floats.
std::pair<Value, Value> operands(Builder& b, const Call& c, const std::string& first, const std::string& second) {
  DType dtype = DType::unknown;
  for (const std::string& name : {first, second}) {
    if (c.kind(name) != Call::Kind::tensor) continue;
    const DType own = c.tensor(name).dtype();
    const bool is_wider = is_float(own) == is_float(dtype) ? own > dtype : is_float(own);
    if (is_wider) dtype = own;
  }
  if (!is_float(dtype) && (has_fractions(c, first) || has_fractions(c, second))) dtype = DType::float32;
  const bool has_integer = c.kind(first) == Call::Kind::integer || c.kind(second) == Call::Kind::integer;
  if (dtype == DType::unknown || (dtype == DType::boolean && has_integer)) dtype = DType::int32;
  return {b.cast(c.operand(b, first, dtype), dtype), b.cast(c.operand(b, second, dtype), dtype)};
}

Value float_input(Builder& b, const Call& c) { return c.tensor().is_float() ? c.tensor() : as_float(b, c.tensor()); }

template <BinaryFn Fn, bool Swaps = false>
Outcome import_binary(Builder& b, const Call& c) {
  const auto [x, y] = operands(b, c, "x", "y");
  return Swaps ? b.binary(Fn, y, x) : b.binary(Fn, x, y);
}

template <BinaryFn Fn>
Outcome import_logical(Builder& b, const Call& c) {
  const auto [x, y] = operands(b, c, "x", "y");
  return b.binary(Fn, as_mask(b, x), as_mask(b, y));
}

Outcome import_logical_not(Builder& b, const Call& c) { return b.unary(UnaryFn::logical_not, as_mask(b, c.tensor())); }

Outcome import_divide(Builder& b, const Call& c) {
  const auto [x, y] = operands(b, c, "x", "y");
  if (x.is_float()) return b.divide(x, y);
  const DType dtype = c.is_keras_3() || byte_size(x.dtype()) < 4 ? DType::float32 : DType::float64;
  return b.divide(b.cast(x, dtype), b.cast(y, dtype));
}

template <UnaryFn Fn>
Outcome import_unary(Builder& b, const Call& c) {
  const bool takes_integers = Fn == UnaryFn::abs || Fn == UnaryFn::neg || Fn == UnaryFn::sign;
  return b.unary(Fn, takes_integers ? c.tensor() : float_input(b, c));
}

Outcome import_square(Builder& b, const Call& c) { return b.times(c.tensor(), c.tensor()); }

Outcome import_clip(Builder& b, const Call& c) {
  const auto is_number = [&](const char* name) {
    return c.kind(name) == Call::Kind::number || c.kind(name) == Call::Kind::integer;
  };
  const Value x = c.tensor();
  if (x.is_float() && is_number("low") && is_number("high")) return b.clip(x, c.number("low"), c.number("high"));
  require(x.is_float() || (!has_fractions(c, "low") && !has_fractions(c, "high")), "it clips integers to fractions");
  return b.minimum(b.maximum(x, c.operand(b, "low", x.dtype())), c.operand(b, "high", x.dtype()));
}

Outcome import_where(Builder& b, const Call& c) {
  require(c.has("x") && c.has("y"), "it lists the positions of true elements");
  const auto [x, y] = operands(b, c, "x", "y");
  return b.select(as_mask(b, c.operand(b, "condition", DType::boolean)), x, y);
}

Outcome import_cast(Builder& b, const Call& c) { return b.cast(c.tensor(), c.dtype("dtype")); }

// The function has the name of an activation: tf.nn.relu, keras.ops.HardSigmoid.
Outcome import_activation(Builder& b, const Call& c) {
  std::string name;
  for (const char letter : c.type().substr(c.type().rfind('.') + 1)) {
    const bool is_upper = letter >= 'A' && letter <= 'Z';
    if (is_upper && !name.empty()) name += '_';
    name += is_upper ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return named_activation(b, name, float_input(b, c), c.is_keras_3());
}

Outcome import_gelu(Builder& b, const Call& c) {
  return b.unary(c.flag("approximate", c.is_keras_3()) ? UnaryFn::gelu_tanh : UnaryFn::gelu, float_input(b, c));
}

Outcome import_leaky_relu(Builder& b, const Call& c) {
  return unary_with(b, UnaryFn::leaky_relu, float_input(b, c), c.number("alpha", 0.2));
}

Outcome import_elu(Builder& b, const Call& c) {
  return unary_with(b, UnaryFn::elu, float_input(b, c), c.number("alpha", 1));
}

template <bool Log>
Outcome import_softmax(Builder& b, const Call& c) {
  require(c.has("axis") || !c.is_keras_3(), "it has no axis");
  return b.add(Softmax{resolve_axis(c.integer("axis", -1), c.tensor().rank()), Log}, float_input(b, c));
}

Ints reduced_axes(const Call& c) {
  const int rank = c.tensor().rank();
  return c.has("axis") ? sorted_axes(c.integers("axis"), rank) : axis_range(0, rank);
}

template <ReduceFn Fn>
Outcome import_reduction(Builder& b, const Call& c) {
  Value x = c.tensor();
  if (Fn == ReduceFn::any || Fn == ReduceFn::all) x = as_mask(b, x);
  if (Fn == ReduceFn::mean && c.is_keras_3()) x = float_input(b, c);
  const bool accumulates = Fn == ReduceFn::sum || Fn == ReduceFn::prod;
  if (accumulates && c.is_keras_3() && !x.is_float() && byte_size(x.dtype()) < 4) {
    x = b.cast(x, x.dtype() == DType::boolean || is_signed(x.dtype()) ? DType::int32 : DType::uint32);
  }
  require(!c.has("dtype") || c.dtype("dtype") == x.dtype(), "it changes the dtype");
  return b.reduce(Fn, x, reduced_axes(c), c.flag("keepdims"));
}

template <bool Root>
Outcome import_variance(Builder& b, const Call& c) {
  const Value x = float_input(b, c);
  const Value centred = b.minus(x, b.reduce(ReduceFn::mean, x, reduced_axes(c)));
  const Value variance = b.reduce(ReduceFn::mean, b.times(centred, centred), reduced_axes(c), c.flag("keepdims"));
  return Root ? b.unary(UnaryFn::sqrt, variance) : variance;
}

// Without an axis, TensorFlow takes the first, and Keras all of them.
template <bool Largest>
Outcome import_arg_reduction(Builder& b, const Call& c) {
  require(c.has("axis") || !c.is_keras_3(), "it has no axis");
  const int axis = resolve_axis(c.integer("axis", 0), c.tensor().rank());
  const DType index = c.dtype("output_type", c.is_keras_3() ? DType::int32 : DType::int64);
  const Value y = b.add(ArgReduce{axis, Largest, index}, c.tensor());
  return c.flag("keepdims") ? y : b.squeeze(y, {axis});
}

Outcome import_l2_normalize(Builder& b, const Call& c) {
  return b.add(Normalize{reduced_axes(c), static_cast<float>(c.number("epsilon", 1e-12)), Norm::l2}, c.tensor());
}

Outcome import_matmul(Builder& b, const Call& c) {
  const auto [x, y] = operands(b, c, "x", "y");
  return b.matmul(c.flag("transpose_a") ? swap_last_axes(b, x) : x, c.flag("transpose_b") ? swap_last_axes(b, y) : y);
}

Outcome import_einsum(Builder& b, const Call& c) {
  Values inputs;
  for (const char* name : {"x", "y", "z"}) {
    if (c.has(name)) inputs.push_back(c.operand(b, name, DType::float32));
  }
  return einsum(b, c.text("subscripts"), inputs);
}

constexpr std::string_view kOne = "x|features";
constexpr std::string_view kTwo = "x|x1|a y|x2|b";
constexpr std::string_view kReduced = "x|input_tensor axis keepdims";

}  // namespace

LayerConverters math_operations() {
  using enum BinaryFn;
  return {
      {"keras.ops.Add tf.__operators__.add tf.math.add", import_binary<add>, "", kTwo},
      {"keras.ops.Subtract tf.math.subtract", import_binary<sub>, "", kTwo},
      {"keras.ops.Multiply tf.math.multiply", import_binary<mul>, "", kTwo},
      {"keras.ops.Divide keras.ops.TrueDivide tf.math.divide tf.math.truediv", import_divide, "", kTwo},
      {"keras.ops.FloorDivide tf.compat.v1.floor_div tf.math.floordiv", import_binary<floor_div>, "", kTwo},
      {"keras.ops.Power tf.math.pow", import_binary<pow>, "", kTwo},
      {"keras.ops.Maximum tf.math.maximum", import_binary<max>, "", kTwo},
      {"keras.ops.Minimum tf.math.minimum", import_binary<min>, "", kTwo},
      {"tf.math.squared_difference", import_binary<squared_difference>, "", kTwo},
      {"keras.ops.Equal tf.math.equal", import_binary<equal>, "", kTwo},
      {"keras.ops.NotEqual tf.math.not_equal", import_binary<not_equal>, "", kTwo},
      {"keras.ops.Less tf.math.less", import_binary<less>, "", kTwo},
      {"keras.ops.LessEqual tf.math.less_equal", import_binary<less_equal>, "", kTwo},
      {"keras.ops.Greater tf.math.greater", import_binary<less, true>, "", kTwo},
      {"keras.ops.GreaterEqual tf.math.greater_equal", import_binary<less_equal, true>, "", kTwo},
      {"keras.ops.LogicalAnd tf.math.logical_and", import_logical<logical_and>, "", kTwo},
      {"keras.ops.LogicalOr tf.math.logical_or", import_logical<logical_or>, "", kTwo},
      {"keras.ops.LogicalNot tf.math.logical_not", import_logical_not, "", kOne},

      {"keras.ops.Abs keras.ops.Absolute tf.math.abs", import_unary<UnaryFn::abs>, "", kOne},
      {"keras.ops.Ceil tf.math.ceil", import_unary<UnaryFn::ceil>, "", kOne},
      {"keras.ops.Cos tf.math.cos", import_unary<UnaryFn::cos>, "", kOne},
      {"keras.ops.Erf tf.math.erf", import_unary<UnaryFn::erf>, "", kOne},
      {"keras.ops.Exp tf.math.exp", import_unary<UnaryFn::exp>, "", kOne},
      {"keras.ops.Floor tf.math.floor", import_unary<UnaryFn::floor>, "", kOne},
      {"keras.ops.Log tf.math.log", import_unary<UnaryFn::log>, "", kOne},
      {"keras.ops.Negative tf.math.negative", import_unary<UnaryFn::neg>, "", kOne},
      {"keras.ops.Rsqrt tf.math.rsqrt", import_unary<UnaryFn::rsqrt>, "", kOne},
      {"keras.ops.Sign tf.math.sign", import_unary<UnaryFn::sign>, "", kOne},
      {"keras.ops.Sin tf.math.sin", import_unary<UnaryFn::sin>, "", kOne},
      {"keras.ops.Sqrt tf.math.sqrt", import_unary<UnaryFn::sqrt>, "", kOne},
      {"keras.ops.Square tf.math.square", import_square, "", kOne},
      {"keras.ops.Cast tf.cast", import_cast, "", "x dtype"},
      {"keras.ops.Clip tf.clip_by_value", import_clip, "", "x|t low|x_min|clip_value_min high|x_max|clip_value_max"},
      {"keras.ops.Where tf.where", import_where, "", "condition x|x1 y|x2"},

      {"keras.ops.HardSigmoid keras.ops.HardSilu keras.ops.Relu keras.ops.Relu6 keras.ops.Selu keras.ops.Sigmoid "
       "keras.ops.Silu keras.ops.Softplus keras.ops.Softsign keras.ops.Tanh tf.math.sigmoid tf.math.softplus "
       "tf.math.tanh tf.nn.relu tf.nn.relu6 tf.nn.selu tf.nn.softsign",
       import_activation, "", kOne},
      {"tf.nn.silu",
       [](Builder& b, const Call& c) -> Outcome {
         return c.number("beta", 1) == 1 ? import_activation(b, c) : refuse("its beta is not 1");
       },
       "beta", kOne},
      {"keras.ops.Elu tf.nn.elu", import_elu, "alpha", kOne},
      {"keras.ops.Gelu tf.nn.gelu", import_gelu, "approximate", kOne},
      {"keras.ops.LeakyRelu tf.nn.leaky_relu", import_leaky_relu, "", "x|features alpha|negative_slope"},
      {"keras.ops.LogSoftmax tf.nn.log_softmax", import_softmax<true>, "", "x|logits axis"},
      {"keras.ops.Softmax tf.nn.softmax", import_softmax<false>, "", "x|logits axis"},

      {"keras.ops.All tf.math.reduce_all", import_reduction<ReduceFn::all>, "", kReduced},
      {"keras.ops.Any tf.math.reduce_any", import_reduction<ReduceFn::any>, "", kReduced},
      {"keras.ops.Max tf.math.reduce_max", import_reduction<ReduceFn::max>, "", kReduced},
      {"keras.ops.Mean tf.math.reduce_mean", import_reduction<ReduceFn::mean>, "", kReduced},
      {"keras.ops.Min tf.math.reduce_min", import_reduction<ReduceFn::min>, "", kReduced},
      {"keras.ops.Prod tf.math.reduce_prod", import_reduction<ReduceFn::prod>, "", kReduced},
      {"keras.ops.Sum tf.math.reduce_sum", import_reduction<ReduceFn::sum>, "", kReduced},
      {"keras.ops.Std tf.math.reduce_std", import_variance<true>, "", kReduced},
      {"keras.ops.Var tf.math.reduce_variance", import_variance<false>, "", kReduced},
      {"keras.ops.Argmax tf.math.argmax", import_arg_reduction<true>, "keepdims output_type", "x|input axis"},
      {"keras.ops.Argmin tf.math.argmin", import_arg_reduction<false>, "keepdims output_type", "x|input axis"},
      {"tf.math.l2_normalize", import_l2_normalize, "epsilon", "x axis"},
      {"keras.ops.Matmul tf.linalg.matmul", import_matmul, "transpose_a transpose_b", kTwo},
      {"keras.ops.Einsum", import_einsum, "subscripts", "x y z"},
  };
}

}  // namespace opfit::keras::importing

#include "formats/common/arrays.h"
#include "formats/common/formulas.h"
#include "formats/torch/import/call.h"

namespace opfit::torch {
namespace {

template <UnaryFn Fn>
Outcome import_activation(Builder& b, Call& c) {
  return b.unary(Fn, b.cast(c.self(), c.dtype()));
}

Outcome import_gelu(Builder& b, Call& c) {
  const std::string form = c.text("approximate", "none");
  if (form != "none" && form != "tanh") return refuse("approximate is \"{}\"; allowed are none and tanh", form);
  return b.unary(form == "tanh" ? UnaryFn::gelu_tanh : UnaryFn::gelu, c.self());
}

// scale * (x above zero, and alpha * (exp(input_scale * x) - 1) below)
Value general_elu(Builder& b, Value x, double alpha, double scale, double input_scale) {
  require(input_scale > 0, "its input is scaled by {}; only positive numbers are allowed", input_scale);
  return scaled(b, unary_with(b, UnaryFn::elu, scaled(b, x, input_scale), alpha * input_scale), scale / input_scale);
}

Outcome import_elu(Builder& b, Call& c) {
  return general_elu(b, c.self(), c.number("alpha", 1), c.number("scale", 1), c.number("input_scale", 1));
}

Outcome import_celu(Builder& b, Call& c) {
  return general_elu(b, c.self(), c.number("alpha", 1), 1, 1 / c.number("alpha", 1));
}

Outcome import_selu(Builder& b, Call& c) { return general_elu(b, c.self(), kSeluAlpha, kSeluScale, 1); }

Outcome import_softplus(Builder& b, Call& c) {
  constexpr double kLinearFrom = 20;  // from here on, softplus(x) is x in float32
  const double beta = c.number("beta", 1);
  const double threshold = c.number("threshold", kLinearFrom);
  const Value x = scaled(b, c.self(), beta);
  const Value y = scaled(b, b.unary(UnaryFn::softplus, x), 1 / beta);
  return threshold >= kLinearFrom ? y : b.select(b.less(threshold, x), c.self(), y);
}

Outcome import_log_sigmoid(Builder& b, Call& c) {
  return b.unary(UnaryFn::neg, b.unary(UnaryFn::softplus, b.unary(UnaryFn::neg, c.self())));
}

Outcome import_prelu(Builder& b, Call& c) {
  const Value x = c.self();
  const Value slopes = c.tensor("weight");
  return b.binary(BinaryFn::prelu, x, x.rank() < 2 ? b.reshape(slopes, {}) : b.along_axis(slopes, 1, x.rank()));
}

Outcome import_glu(Builder& b, Call& c) {
  const int axis = c.axis("dim", c.self().rank(), -1);
  const Values halves = b.split(c.self(), axis, Shape(2, floor_div(c.self().dim(axis), 2)));
  return b.times(halves[0], b.unary(UnaryFn::sigmoid, halves[1]));
}

Outcome import_threshold(Builder& b, Call& c) {
  return b.select(b.less_equal(c.self(), c.operand("threshold")), c.operand("value"), c.self());
}

Outcome import_hardshrink(Builder& b, Call& c) {
  return b.select(b.less_equal(b.unary(UnaryFn::abs, c.self()), c.number("lambd", 0.5)), 0, c.self());
}

Outcome import_softshrink(Builder& b, Call& c) {
  const double limit = c.number("lambd", 0.5);
  return b.minus(c.self(), b.clip(c.self(), -limit, limit));
}

template <bool Log>
Outcome import_softmax(Builder& b, Call& c) {
  c.ignore({"half_to_float"});
  return b.add(Softmax{c.axis("dim", c.self().rank()), Log}, b.cast(c.self(), c.dtype()));
}

Outcome import_safe_softmax(Builder& b, Call& c) {
  const Value x = b.cast(c.self(), c.dtype());
  const int axis = c.axis("dim", x.rank());
  return with_empty_rows_zeroed(b, b.add(Softmax{axis}, x), x, axis);
}

Outcome import_dropout(Builder&, Call& c) {
  const bool drops = c.number("p") > 0;
  if (c.flag("train", true) && drops) return refuse("it drops values at random; call model.eval() before the export");
  return c.self();
}

}  // namespace

Value with_empty_rows_zeroed(Builder& b, Value probabilities, Value logits, int axis) {
  const Value is_open = b.cast(b.binary(BinaryFn::not_equal, logits, -kInfinity), logits.dtype());
  const Value is_empty = b.equal(b.reduce(ReduceFn::max, is_open, {axis}), 0);
  return known_scalar(is_empty) == 0.0 ? probabilities : b.select(is_empty, 0, probabilities);
}

Converters activation_ops() {
  return {
      {"celu", import_celu},
      {"dropout alpha_dropout feature_alpha_dropout feature_dropout native_dropout", import_dropout},
      {"elu", import_elu},
      {"gelu", import_gelu},
      {"glu", import_glu},
      {"hardshrink", import_hardshrink},
      {"hardsigmoid",
       [](Builder& b, Call& c) -> Outcome { return unary_with(b, UnaryFn::hard_sigmoid, c.self(), 1.0 / 6, 0.5); }},
      {"hardswish", import_activation<UnaryFn::hard_swish>},
      {"hardtanh",
       [](Builder& b, Call& c) -> Outcome {
         return b.clip(c.self(), c.number("min_val", -1), c.number("max_val", 1));
       }},
      {"leaky_relu",
       [](Builder& b, Call& c) -> Outcome {
         return unary_with(b, UnaryFn::leaky_relu, c.self(), c.number("negative_slope", 0.01));
       }},
      {"log_sigmoid", import_log_sigmoid},
      {"log_softmax _log_softmax", import_softmax<true>},
      {"mish", import_activation<UnaryFn::mish>},
      {"prelu", import_prelu},
      {"relu", [](Builder& b, Call& c) -> Outcome { return b.relu(c.self()); }},
      {"relu6", [](Builder& b, Call& c) -> Outcome { return b.clip(c.self(), 0, 6); }},
      {"_safe_softmax", import_safe_softmax},
      {"selu", import_selu},
      {"sigmoid", import_activation<UnaryFn::sigmoid>},
      {"silu", import_activation<UnaryFn::silu>},
      {"softmax _softmax", import_softmax<false>},
      {"softplus", import_softplus},
      {"softshrink", import_softshrink},
      {"threshold", import_threshold},
  };
}

}  // namespace opfit::torch

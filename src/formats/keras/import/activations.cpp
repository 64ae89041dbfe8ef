#include <map>

#include "formats/common/arrays.h"
#include "formats/common/formulas.h"
#include "formats/keras/import/converters.h"
#include "formats/keras/word_list.h"

namespace opfit::keras::importing {
namespace {

constexpr double kHiddenScore = -1e9;

Value relu_of(Builder& b, const Call& c, Value x) {
  const double slope = c.number("negative_slope", 0);
  const double threshold = c.number("threshold", 0);
  const double most = c.number("max_value", kInfinity);
  if (slope == 0 && threshold == 0) return b.clip(x, 0, most);
  if (threshold == 0) return b.clip(unary_with(b, UnaryFn::leaky_relu, x, slope), -kInfinity, most);
  const Value above = b.clip(b.select(b.less(threshold, x), x, 0), most == kInfinity ? -kInfinity : 0, most);
  return slope == 0 ? above : b.minus(above, b.times(b.relu(b.minus(threshold, x)), slope));
}

// For the layers that may also be another layer's activation.
Value weightless_activation(Builder& b, const Call& c, Value x) {
  if (c.type() == "ReLU") return relu_of(b, c, x);
  if (c.type() == "ELU") return unary_with(b, UnaryFn::elu, x, c.number("alpha", 1));
  if (c.type() == "ThresholdedReLU") return b.select(b.less(c.number("theta", 1), x), x, 0);
  if (c.type() == "Activation") return activated(b, c, x);
  require(c.type() == "LeakyReLU", "its activation is a {}", c.type());
  return unary_with(b, UnaryFn::leaky_relu, x, c.number("negative_slope", c.number("alpha", 0.3)));
}

constexpr std::string_view kActivationSettings = "activation alpha max_value negative_slope theta threshold";

Outcome import_activation(Builder& b, const Call& c) { return weightless_activation(b, c, as_float(b, c.tensor())); }

Outcome import_prelu(Builder& b, const Call& c) {
  return b.binary(BinaryFn::prelu, as_float(b, c.tensor()), c.weights(b, 1)[0]);
}

Outcome import_softmax(Builder& b, const Call& c) {
  const Value mask = c.has("mask") ? c.tensor("mask") : c.mask();
  require(!mask || mask.dtype() == DType::boolean, "its mask is {}, and not boolean", mask ? mask.type() : Type());
  return masked_softmax(b, as_float(b, c.tensor()), mask, c.has("axis") ? c.integers("axis") : Ints{-1},
                        softmax_zeroes_masked(c));
}

}  // namespace

Value masked_softmax(Builder& b, Value x, Value mask, const Ints& axes, bool zeroes) {
  if (mask) x = b.select(mask, x, kHiddenScore);
  const Ints along = sorted_axes(axes, x.rank());
  require(!along.empty(), "its softmax has no axis");
  Value y;
  if (along.size() == 1) {
    y = b.add(Softmax{.axis = static_cast<int>(along[0])}, x);
  } else {
    const Value powers = b.unary(UnaryFn::exp, b.minus(x, b.reduce(ReduceFn::max, x, along)));
    y = b.divide(powers, b.reduce(ReduceFn::sum, powers, along));
  }
  return mask && zeroes ? b.select(mask, y, 0) : y;
}

Value named_activation(Builder& b, const std::string& name, Value x, bool is_keras_3) {
  static const std::map<std::string, UnaryFn> kPlain{{"exponential", UnaryFn::exp}, {"gelu", UnaryFn::gelu},
                                                     {"mish", UnaryFn::mish},       {"sigmoid", UnaryFn::sigmoid},
                                                     {"silu", UnaryFn::silu},       {"softplus", UnaryFn::softplus},
                                                     {"swish", UnaryFn::silu},      {"tanh", UnaryFn::tanh}};
  if (kPlain.contains(name)) return b.unary(kPlain.at(name), x);
  if (name == "linear") return x;
  if (name == "relu") return b.relu(x);
  if (name == "relu6") return b.clip(x, 0, 6);
  if (name == "leaky_relu") return unary_with(b, UnaryFn::leaky_relu, x, 0.2);
  if (name == "elu") return unary_with(b, UnaryFn::elu, x, 1);
  if (name == "selu") return b.times(unary_with(b, UnaryFn::elu, x, kSeluAlpha), kSeluScale);
  if (name == "softsign") return softsign(b, x);
  if (name == "hard_sigmoid") return unary_with(b, UnaryFn::hard_sigmoid, x, is_keras_3 ? 1.0 / 6 : 0.2, 0.5);
  if (is_one_of(name, "softmax softmax_v2 log_softmax")) {
    return b.add(Softmax{.axis = resolve_axis(-1, x.rank()), .log = name == "log_softmax"}, x);
  }
  if (is_keras_3) {
    if (is_one_of(name, "hard_silu hard_swish")) return b.unary(UnaryFn::hard_swish, x);
    if (name == "hard_tanh") return b.clip(x, -1, 1);
    if (name == "celu") return unary_with(b, UnaryFn::elu, x, 1);
    if (name == "tanh_shrink") return b.minus(x, b.unary(UnaryFn::tanh, x));
    if (name == "log_sigmoid") return b.unary(UnaryFn::neg, b.unary(UnaryFn::softplus, b.unary(UnaryFn::neg, x)));
  }
  decline("its activation \"{}\" is a custom function, or one that opfit does not know", name);
}

Value activated(Builder& b, const Call& c, Value x, const std::string& setting) {
  if (c.text(setting + "/class_name", "") == "function") {
    const std::string module = c.text(setting + "/module", "");
    const std::string name = c.text(setting + "/config");
    require(is_one_of(module.substr(0, module.find('.')), "keras tensorflow") &&
                is_one_of(name, "elu relu relu6 selu sigmoid softmax softmax_v2 tanh"),
            "its activation \"{}\" is a custom function, or one that opfit does not know", name);
    return named_activation(b, name, x, c.is_keras_3());
  }
  if (c.kind(setting) == Call::Kind::object) return weightless_activation(b, c.inner(setting, kActivationSettings), x);
  return named_activation(b, c.text(setting, "linear"), x, c.is_keras_3());
}

LayerConverters activation_layers() {
  return {
      {"Activation ELU LeakyReLU ReLU ThresholdedReLU", import_activation, kActivationSettings},
      {"PReLU", import_prelu, "shared_axes"},
      {"Softmax", import_softmax, "axis robust_masking", "x|inputs mask"},
  };
}

}  // namespace opfit::keras::importing

#include "ops/elementwise.h"

#include <array>

#include "ops/define.h"
#include "ops/rules.h"

namespace opfit {

using namespace rules;

const OpInfo Unary::info = define<Unary>({.name = "Unary"});
const OpInfo Clip::info = define<Clip>({.name = "Clip"});
const OpInfo Binary::info = define<Binary>({.name = "Binary", .min_inputs = 2, .max_inputs = 2});
const OpInfo Select::info = define<Select>({.name = "Select", .min_inputs = 3, .max_inputs = 3});
const OpInfo Cast::info = define<Cast>({.name = "Cast", .category = OpCategory::special});

namespace {

Shape broadcast_shape(const Types& in) {
  Shape shape = in[0].shape;
  for (size_t i = 1; i < in.size(); ++i) {
    require(in[i].rank() == in[0].rank(), "the inputs are {} and {}, but must have one rank", in[0], in[i]);
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = broadcast(shape[axis], in[i].shape[axis]);
  }
  return shape;
}

void require_integer(const Type& x) { require(is_integer(x.dtype), "an input is {}, but must hold integers", x); }

}  // namespace

std::string to_string(UnaryFn fn) {
  static constexpr std::array kNames{
      "identity", "abs",        "neg",      "sign",        "floor",  "ceil",      "round",      "sqrt",
      "rsqrt",    "exp",        "log",      "sin",         "cos",    "tan",       "asin",       "acos",
      "atan",     "sinh",       "cosh",     "tanh",        "asinh",  "acosh",     "atanh",      "erf",
      "sigmoid",  "silu",       "softplus", "mish",        "gelu",   "gelu_tanh", "hard_swish", "hard_sigmoid",
      "elu",      "leaky_relu", "is_nan",   "logical_not", "bit_not"};
  static_assert(kNames.size() == static_cast<size_t>(UnaryFn::bit_not) + 1);
  return kNames.at(static_cast<size_t>(fn));
}

std::string to_string(BinaryFn fn) {
  static constexpr std::array kNames{"add",
                                     "sub",
                                     "mul",
                                     "div",
                                     "floor_div",
                                     "floor_mod",
                                     "trunc_mod",
                                     "pow",
                                     "min",
                                     "max",
                                     "squared_difference",
                                     "prelu",
                                     "atan2",
                                     "equal",
                                     "not_equal",
                                     "less",
                                     "less_equal",
                                     "logical_and",
                                     "logical_or",
                                     "logical_xor",
                                     "bit_and",
                                     "bit_or",
                                     "bit_xor",
                                     "shift_left",
                                     "shift_right"};
  static_assert(kNames.size() == static_cast<size_t>(BinaryFn::shift_right) + 1);
  return kNames.at(static_cast<size_t>(fn));
}

bool is_comparison(BinaryFn fn) { return fn >= BinaryFn::equal && fn <= BinaryFn::less_equal; }

bool is_division(BinaryFn fn) { return fn >= BinaryFn::div && fn <= BinaryFn::trunc_mod; }

bool is_commutative(BinaryFn fn) {
  using enum BinaryFn;
  return fn == add || fn == mul || fn == min || fn == max || fn == squared_difference || fn == equal ||
         fn == not_equal || (fn >= logical_and && fn <= bit_xor);
}

Type Unary::infer(const Types& in) const {
  using enum UnaryFn;
  const Type& x = in[0];
  if (fn == abs || fn == neg || fn == sign) {
    require_number(x);
  } else if (fn == logical_not) {
    require_boolean(x);
  } else if (fn == bit_not) {
    require_integer(x);
  } else if (fn != identity) {
    require_float(x);
  }
  return fn == is_nan ? x.with_dtype(DType::boolean) : x;
}

Type Clip::infer(const Types& in) const {
  require_number(in[0]);
  require(low >= -kInfinity && high <= kInfinity, "a bound is not a number");
  return in[0];
}

Type Binary::infer(const Types& in) const {
  require_same_dtype(in[0], in[1]);
  if (fn >= BinaryFn::bit_and) {
    require_integer(in[0]);
  } else if (fn >= BinaryFn::logical_and) {
    require_boolean(in[0]);
  } else if (fn == BinaryFn::atan2) {
    require_float(in[0]);
  } else if (!is_comparison(fn)) {
    require_number(in[0]);
  }
  return {is_comparison(fn) ? DType::boolean : in[0].dtype, broadcast_shape(in)};
}

Type Select::infer(const Types& in) const {
  require_boolean(in[0]);
  require_same_dtype(in[1], in[2]);
  return {in[1].dtype, broadcast_shape(in)};
}

Type Cast::infer(const Types& in) const {
  require(!in[0].is_quantized(), "a cast cannot take the quantized {}", in[0]);
  require(is_computable(to), "a cast to {} is not supported", to);
  return in[0].with_dtype(to);
}

}  // namespace opfit

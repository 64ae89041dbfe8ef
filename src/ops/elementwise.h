#pragma once

#include <limits>

#include "graph/op.h"

namespace opfit {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

enum class UnaryFn : uint8_t {
  identity,  // used only where a file needs a node; any dtype
  abs,       // these three also take integers
  neg,
  sign,
  floor,
  ceil,
  round,  // ties to even
  sqrt,
  rsqrt,
  exp,
  log,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  erf,
  sigmoid,
  silu,
  softplus,
  mish,
  gelu,
  gelu_tanh,
  hard_swish,
  hard_sigmoid,  // clip(alpha * x + beta, 0, 1)
  elu,           // alpha * (exp(x) - 1) below zero
  leaky_relu,    // alpha * x below zero
  is_nan,        // gives boolean
  logical_not,   // boolean
  bit_not,       // integers
};
std::string to_string(UnaryFn fn);

struct Unary {
  static const OpInfo info;
  UnaryFn fn = UnaryFn::identity;
  float alpha = 0;
  float beta = 0;

  Type infer(const Types& in) const;
  Unary permuted(const Perm&) const { return *this; }
  Tensor run(const Tensors& in, const Type& out) const;
};

// min(max(x, low), high), in real values. Relu is Clip{0, kInfinity}. A fused activation is a Clip after its op,
// with the same encoding on both sides, which is exact.
struct Clip {
  static const OpInfo info;
  double low = -kInfinity;
  double high = kInfinity;

  Type infer(const Types& in) const;
  Clip permuted(const Perm&) const { return *this; }
  Tensor run(const Tensors& in, const Type& out) const;
};

enum class BinaryFn : uint8_t {
  add,
  sub,
  mul,
  div,  // integers round toward zero
  floor_div,
  floor_mod,  // the sign of the divisor
  trunc_mod,  // the sign of the dividend
  pow,
  min,
  max,
  squared_difference,
  prelu,  // a < 0 ? a * b : a
  atan2,
  equal,  // these four give boolean; "greater" swaps its operands
  not_equal,
  less,
  less_equal,
  logical_and,
  logical_or,
  logical_xor,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
};
std::string to_string(BinaryFn fn);
bool is_comparison(BinaryFn fn);
bool is_division(BinaryFn fn);  // a quotient or a remainder
bool is_commutative(BinaryFn fn);

// Two inputs of the same dtype and rank; axes of size 1 are broadcast.
struct Binary {
  static const OpInfo info;
  BinaryFn fn = BinaryFn::add;

  Type infer(const Types& in) const;
  Binary permuted(const Perm&) const { return *this; }
  Tensor run(const Tensors& in, const Type& out) const;
};

// (condition, if_true, if_false), all of the same rank; axes of size 1 are broadcast.
struct Select {
  static const OpInfo info;

  Type infer(const Types& in) const;
  Select permuted(const Perm&) const { return *this; }
  Tensor run(const Tensors& in, const Type& out) const;
};

// As Tensor::cast. The input is not quantized.
struct Cast {
  static const OpInfo info;
  DType to = DType::float32;

  Type infer(const Types& in) const;
  Cast permuted(const Perm&) const { return *this; }
  Tensor run(const Tensors& in, const Type& out) const;
};

}  // namespace opfit

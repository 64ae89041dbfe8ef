#pragma once

#include "ops/builder.h"

// Helpers for pattern matching.
namespace opfit {

bool is_float32(Value x);
bool is_used_once(Value x);
std::optional<double> scalar_of(Value x);  // of a constant that is not quantized and holds one number throughout
bool is_near(double value, double expected, double tolerance = 1e-6);  // relative

// The producer of x, if it computes `fn`; else null.
const Node* unary_node(Value x, UnaryFn fn);
const Node* binary_node(Value x, BinaryFn fn);

// The op that produces x, if it is a T and x has exactly one use; else null.
template <CoreOp T>
const T* only_use_of(Value x) {
  const T* op = x.made_by<T>();
  return op != nullptr && is_used_once(x) ? op : nullptr;
}
// The first input of the node that produces x.
inline Value source_of(Value x) { return x.producer()->input(0); }

// Each of these gives null where its pattern is absent.
Value operand_beside(const Node* n, Value known);  // the other operand of a commutative node
Value base_of(Value power, double exponent);
Value under_root(Value x);
Value under_inverse_root(Value x);

// x + c, x - c, x * c or x / c in float32, where c is a constant that does not broadcast x to a larger shape.
struct ConstantStep {
  BinaryFn fn;
  Value x;
  Value constant;  // may be the Dequantize of one

  bool is_shift() const { return fn == BinaryFn::add || fn == BinaryFn::sub; }
};
std::optional<ConstantStep> constant_step(Value result);
// Whether the step may be reordered with other arithmetic. A large shift could lose precision, and a huge factor could
// overflow.
bool is_moderate(const ConstantStep& step);

// scale * x + shift
struct Affine {
  Value x;
  double scale = 1;
  double shift = 0;
};
// Collapses the chain of ConstantSteps by scalars that ends in `result`. Stops at a value that has other users.
Affine affine_form(Value result);

}  // namespace opfit

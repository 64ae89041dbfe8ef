#pragma once

#include "ops/builder.h"

// Questions that patterns ask of a value.
namespace opfit {

bool is_float32(Value x);
bool is_used_once(Value x);
std::optional<double> scalar_of(Value x);  // of a constant that is not quantized and holds one number throughout
bool is_near(double value, double expected, double tolerance = 1e-6);  // relative

// The node that makes x, if it is that function.
const Node* unary_node(Value x, UnaryFn fn);
const Node* binary_node(Value x, BinaryFn fn);

// The op that makes x, if nothing but one node reads x.
template <CoreOp T>
const T* only_use_of(Value x) {
  const T* op = x.made_by<T>();
  return op != nullptr && is_used_once(x) ? op : nullptr;
}
inline Value source_of(Value x) { return x.producer()->input(0); }

// x + c, x - c, x * c or x / c in float32, where the constant does not enlarge x.
struct ConstantStep {
  BinaryFn fn;
  Value x;
  Value constant;  // may be the Dequantize of one

  bool is_shift() const { return fn == BinaryFn::add || fn == BinaryFn::sub; }
};
std::optional<ConstantStep> constant_step(Value result);
// Whether the step may change places with others. A large shift would cancel digits, and a huge factor overflow.
bool is_moderate(const ConstantStep& step);

// scale * x + shift
struct Affine {
  Value x;
  double scale = 1;
  double shift = 0;
};
// Looks back through steps by scalars, and stops at a value that something else reads too.
Affine affine_form(Value result);

}  // namespace opfit

#pragma once

#include "ops/builder.h"

// OpenVINO starts a maximum at the lowest finite float. So where all its values are -inf, as in a masked row, that
// is what it gives. A minimum is alike.
namespace opfit::openvino {

// Whether infinities may reach a float value from a mask, a logarithm or an input. Overflow is not counted.
bool may_be_infinite(Value x);

// The maximum or minimum of `x` that `take` makes with OpenVINO's layers, with the infinities that they lose.
Value keeping_infinity(Builder& b, Value x, const std::function<Value(Value)>& take);

// A maximum of `x`, or a minimum, as OpenVINO gives it.
Value losing_infinity(Builder& b, Value x, Value extreme, bool is_maximum);

}  // namespace opfit::openvino

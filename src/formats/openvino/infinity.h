#pragma once

#include "ops/builder.h"

// OpenVINO starts a maximum at the lowest finite float. So if all values are -inf, as in a masked row, it returns that
// float instead of -inf. A minimum has the same fault with +inf.
namespace opfit::openvino {

// Whether infinities may reach a float value from a mask, a logarithm or an input. Overflow is not counted.
bool may_be_infinite(Value x);

// Calls `take` to build the maximum or minimum of `x`, and adds layers that restore the lost infinities.
Value keeping_infinity(Builder& b, Value x, const std::function<Value(Value)>& take);

// For importing: clamps `extreme`, a maximum or minimum of `x`, to the finite value that OpenVINO would give.
Value losing_infinity(Builder& b, Value x, Value extreme, bool is_maximum);

}  // namespace opfit::openvino

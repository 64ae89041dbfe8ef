#pragma once

#include "target/aspect.h"

// Where a tensor comes from and where it goes, by the names of the ops. Nothing is said of core nodes, which have
// no names in a file yet.
namespace opfit {

// Its values, if it is a constant or the result of ONNX's Constant; else null.
const Tensor* stored_values(Value x);

Data maker_of(Value x);  // an op, "input" or "constant"
Data users_of(Value x);

// The ops that compute it, back to the constants and to the ops that read only a shape. It ends in "input" if it
// depends on an input's values, or on very many layers.
Data ancestors_of(Value x);

// Whether the first input that is found upstream of it has a dynamic size.
bool comes_from_dynamic_input(Value x);

}  // namespace opfit

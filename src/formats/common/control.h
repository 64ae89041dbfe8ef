#pragma once

#include "ops/builder.h"

// Shape helpers for the loops and branches of all formats.
namespace opfit {

// Whether `sizes` follow from a node's operands alone, and so are known before the node runs.
bool is_known_beforehand(const Shape& sizes, const Values& operands);

Type with_new_symbols(Type type);  // gives each dynamic size a fresh symbol

Shape item_shape(Value stack);  // without the first axis

}  // namespace opfit

#pragma once

#include "ops/builder.h"

// What the formats' loops and branches share.
namespace opfit {

// Whether the sizes can be told from a node's operands, before it has run.
bool is_known_beforehand(const Shape& sizes, const Values& operands);

Type with_new_symbols(Type type);  // one for each size that is not fixed

Shape item_shape(Value stack);  // without the first axis

}  // namespace opfit

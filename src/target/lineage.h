#pragma once

#include "target/datum.h"

// Where a tensor comes from and where it goes, by the names of the ops. Core nodes are left out, because they have
// no name in the file yet.
namespace opfit {

// Its values, if it is a constant or the result of an op that only holds one; else null.
const Tensor* stored_values(Value x);

Data maker_of(Value x);  // the op that produces it, or "input" or "constant"
Data users_of(Value x);

// The op that produces it, then the op that produces that one's first input, and so on for a few steps. Core nodes are
// included, by their core names.
Data upstream_of(Value x);

// The ops that compute it, back to the constants and to the ops that read only a shape. It ends in "input" if it
// depends on an input's values, or on very many layers.
Data ancestors_of(Value x);

// Whether the first input that is found upstream of it has a dynamic size.
bool comes_from_dynamic_input(Value x);

}  // namespace opfit

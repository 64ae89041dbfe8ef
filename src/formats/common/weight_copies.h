#pragma once

#include "formats/common/lower.h"

// Undoes the copies of shared weights that passes and spellings have made. Both work on a lowered model.
namespace opfit {

// Equal copies become one value within a graph. Between graphs they share their elements, and writers store those once.
void merge_weight_copies(Model& model);

// A copy with its axes in another order or shape is computed from the first, by core nodes that are yet to be lowered.
// Runtimes fold those when they load the model. Returns whether there was such a copy.
bool derive_weight_copies(Model& model, const Format& format, const LowerOptions& options);

}  // namespace opfit

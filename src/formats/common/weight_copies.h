#pragma once

#include "formats/common/lower.h"

// Passes and lowering patterns copy weights that several layers share. These two functions remove such copies from a
// lowered model, so that the file does not grow.
namespace opfit {

// Equal copies in one graph become one value. Copies in different graphs share a buffer, which writers store once.
void merge_weight_copies(Model& model);

// Replaces a transposed or reshaped copy by a Transpose or Reshape of the original, which runtimes fold when they load
// the model. Returns whether it added such nodes; they are core nodes, and must still be lowered.
bool derive_weight_copies(Model& model, const Format& format, const LowerOptions& options);

}  // namespace opfit

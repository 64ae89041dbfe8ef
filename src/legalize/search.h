#pragma once

#include "legalize/legalize.h"

namespace opfit {

// Rewrites each node of a graph, and of its bodies, that the target cannot take, where some chain of rewrites ends in
// nodes that it can. Adds what it did to `fitted.rewrites`, and what is left to its other lists.
// Returns whether anything changed.
bool apply_rewrites(Graph& graph, const Format& format, const LegalizeOptions& options, Legalized& legalized);

}  // namespace opfit

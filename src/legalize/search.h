#pragma once

#include "legalize/legalize.h"

namespace opfit {

// Rewrites each illegal node of a graph, and of its bodies, if some chain of rewrites ends in legal nodes. Adds what it
// did to `legalized.rewrites`, and the nodes that stay illegal to the other two lists.
// Returns whether anything changed.
bool apply_rewrites(Graph& graph, const Format& format, const LegalizeOptions& options, Legalized& legalized);

}  // namespace opfit

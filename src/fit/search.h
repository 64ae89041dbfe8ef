#pragma once

#include "fit/fit.h"

namespace opfit {

// Rewrites each node of a graph, and of its bodies, that the target cannot take, where some chain of rewrites ends in
// nodes that it can. Adds what it did to `fitted.rewrites`, and what is left to its other lists.
// Returns whether anything changed.
bool rewrite_to_fit(Graph& graph, const Format& format, const FitOptions& options, Fitted& fitted);

}  // namespace opfit

#pragma once

#include <map>

#include "graph/model.h"
#include "opfit/convert.h"

// Puts what compiling found into the plain structs that the API returns.
namespace opfit {

struct Legalized;

std::vector<LayerProblem> describe(const Problems& problems);
std::vector<RewrittenLayer> rewritten_layers(const Legalized& legalized);
std::vector<NameCount> rewrite_counts(const Legalized& legalized);
std::vector<NameCount> largest_first(const std::map<std::string, int64_t>& counts);

}  // namespace opfit

#pragma once

#include "graph/model.h"
#include "target/profile.h"

// CompileOptions::avoid. A name may be in the terms of the target's format or of the source, so it takes two steps.
namespace opfit {

// The target, with limits that reject the ops and the layers of these names in its own format.
Profile with_avoided_ops(Profile target, const Strings& names);

// For LegalizeOptions::avoid: tells the core nodes that come from the source's ops, layers or modules of these names.
// Null if there are none. BadInput for a name that means nothing in either format.
std::function<bool(const Node&)> avoided_nodes(const Model& imported, Dialect target_format, const Strings& names);

}  // namespace opfit

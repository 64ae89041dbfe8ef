#pragma once

#include "graph/model.h"

namespace opfit {

// Takes from the graphs of a model as read all that their authors and exporters have written about them: doc strings,
// remarks and rt_info, where stack traces and paths end up. What a runtime acts on stays, and so do names.
void remove_annotations(Model& model);

}  // namespace opfit

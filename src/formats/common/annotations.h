#pragma once

#include "graph/model.h"

namespace opfit {

// For Importer::remove_annotations. Clears the names of the graphs, and calls `clean` on the attributes of every node
// and on the extras of every graph, port and value.
void remove_annotations_with(Model& model, void (*clean)(Attributes&));

}  // namespace opfit

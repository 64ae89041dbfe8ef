#pragma once

#include "passes/io_map.h"

namespace opfit {

// Resolves the entries that name a dimension's label, such as "sequence_length=8", to shapes of the inputs that have
// such a dimension. An input's own name wins over a label, and a size in its own shape over that of a label.
// BadInput for a label with more than one size.
std::vector<FixedShape> with_labels_resolved(const Graph& as_read, const std::vector<FixedShape>& shapes);

// Resolves labels, and gives the inputs their shapes.
void set_input_shapes(Graph& as_read, const std::vector<FixedShape>& shapes);

}  // namespace opfit

#pragma once

#include "formats/common/format.h"

namespace opfit {

// Names each layer of a lowered model after the layer of the source that it came from. One that a conversion added
// gets its op after that name, as in "conv1/Transpose".
void name_layers(Model& model, const Exporter& exporter);

}  // namespace opfit

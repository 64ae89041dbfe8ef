#pragma once

#include "formats/common/format.h"

namespace opfit {

// Names each layer of a lowered model after the source layer that it came from. A layer that the conversion added also
// gets its op as a suffix, as in "conv1/Transpose".
void name_layers(Model& model, const Exporter& exporter);

}  // namespace opfit

#pragma once

#include "compile/compile.h"
#include "formats/metadata.h"

namespace opfit {

// What compiling did to each input and output, so that carry_metadata() can correct the source's metadata.
ModelEdit port_edits(const Compiled& compiled);

}  // namespace opfit

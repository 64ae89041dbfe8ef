#pragma once

#include "graph/tensor.h"

namespace opfit {

// The orientation that a JPEG file, or the EXIF chunk of a PNG or WebP file, states; 1 (upright) if there is none.
int exif_orientation(Bytes bytes);

}  // namespace opfit

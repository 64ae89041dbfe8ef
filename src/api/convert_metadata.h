#pragma once

#include "api/conversion.h"

namespace opfit {

// The last step before writing: gives the result the source's metadata, corrected for what was done to its ports.
void carry_metadata(Conversion& conversion);

}  // namespace opfit

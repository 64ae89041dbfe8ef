#pragma once

#include "api/conversion.h"
#include "quantize/quantizer.h"

namespace opfit {

// The fewest of the costliest layers that must leave 8 bits for the user's score to hold. Nothing without --max-drop.
// Refuses if no choice that the target allows will do.
Quantizer::Lifted lift_until_accurate(Conversion& conversion, const Quantizer& quantizer, const Scheme& scheme);

}  // namespace opfit

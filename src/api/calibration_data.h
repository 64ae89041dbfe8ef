#pragma once

#include "api/conversion.h"
#include "quantize/calibration_data.h"

namespace opfit {

// What --calibrate and --range-cache name, for the model's inputs as they now are. Tells `report` how it is prepared.
CalibrationData calibration_data(const Conversion& conversion, QuantizationReport& report);

}  // namespace opfit

#pragma once

#include "compile/options.h"

namespace opfit {

// Chooses the samples that calibrate `graph`, whose inputs `io_map` relates to `imported_inputs`. Sentences on the data
// and the range cache are added to `notes`, some of them while the result is in use.
CalibrationData calibration_data(const Graph& graph, const IoMap& io_map, const InputSpecs& imported_inputs,
                                 const CompileOptions& options, Strings& notes);

}  // namespace opfit

#pragma once

#include "data/samples.h"
#include "quantize/calibration_data.h"

// Calibration data and range caches that are files.
namespace opfit {

// Its samples are refused, with BadInput, if they hold NaN or infinity, and the whole set if it is constant.
SampleSet calibration_set(const std::shared_ptr<const Samples>& samples, const InputSpecs& inputs);

RangeStore range_file(const Path& path);  // an .npz

}  // namespace opfit

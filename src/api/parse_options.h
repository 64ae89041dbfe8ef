#pragma once

#include "compile/options.h"
#include "opfit/convert.h"
#include "target/profile.h"

// The one place where the text in ConvertOptions becomes typed values. What cannot be parsed is BadInput.
namespace opfit {

// The profile that --target names, or else the plain one of the output's format.
Profile parse_target(const ConvertOptions& flags);

// All but CompileOptions::calibration. `source` tells a name with a comma in it from a list of names.
CompileOptions parse_options(const ConvertOptions& flags, const Graph& source);

// With the callbacks that read samples and the range cache, and that score a model as a file named like `output`.
Calibration parse_calibration(const ConvertOptions& flags, Dialect format, const Path& output);

// Without data of its own, verification uses a few of the calibration samples.
VerifyOptions verify_options(const ConvertOptions& flags);

}  // namespace opfit

#pragma once

#include "support/platform/scratch.h"
#include "verify/compiled.h"
#include "verify/model_under_test.h"

// What verify() and verify_on_simulator() both need to compare a compiled model with its source.
namespace opfit {

// How many times the noise that the quantizer measured an output's error may be.
constexpr double kSpreadOverSamples = 3;    // on other samples than the quantizer's
constexpr double kSpreadOverKernels = 1.5;  // with other integer kernels than the engine's

// An edited source is written into `folder`, if its format can be written.
ModelUnderTest load_reference(const Reference& reference, const Path& source, std::optional<ScratchFolder>& folder);

// Whether each output's usual error is within `least`, or within `spread` times the noise that the quantizer measured.
bool is_within_quantization_noise(const Comparison& errors, const std::optional<QuantizationReport>& report,
                                  double spread, double least);

// Gives both sides the names that the user knows, in place of those of temporary files.
void name_sides(Comparison& comparison, const Compiled& compiled, const ModelUnderTest& reference,
                const VerifyTask& task);

}  // namespace opfit

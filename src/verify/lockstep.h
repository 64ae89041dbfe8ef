#pragma once

#include "support/platform/file.h"
#include "verify/reference_calls.h"

// Holds two graphs of one model against each other, layer by layer, on the built-in engine. Whenever the tested graph
// makes a tensor that equals one of the reference's up to rounding, it goes on with the reference's. Rounding then
// never adds up, so a wrong layer stands out even where the outputs are noisy, saturated or blank.
namespace opfit {

struct WrongLayer {
  Source layer;  // of the tested file
  Source reference_layer;
  std::string tensor;
  double error = 0;  // relative L2 error
};

struct Lockstep {
  bool is_same = false;  // the two were in step up to their outputs. False proves nothing: they may be built otherwise
  std::optional<WrongLayer> wrong;
  bool is_too_large = false;  // the activations of a trial cannot be kept
};

// Both are core graphs. Inputs beyond those of the trials are state. Two quantizations of one model differ in every
// layer, so graphs whose scales differ are not run, and neither are those that are too large for it.
Lockstep run_in_lockstep(const Graph& reference, const Graph& tested, std::span<const ReferenceCall> recorded_calls);

}  // namespace opfit

#pragma once

#include "support/platform/file.h"
#include "verify/reference_calls.h"

// Compares two graphs of one model layer by layer, on the built-in engine. Whenever a tensor of the tested graph equals
// one of the reference's up to rounding, it is replaced by the reference's. Rounding then never adds up, so a wrong
// layer stands out even where the outputs are noisy, saturated or blank.
namespace opfit {

struct WrongLayer {
  Source layer;  // of the tested file
  Source reference_layer;
  std::string tensor;
  double error = 0;  // relative L2 error
};

struct Lockstep {
  bool is_same = false;  // they agreed all the way. False proves nothing, since their structure may differ
  std::optional<WrongLayer> wrong;
  bool is_too_large = false;  // the activations of one call take too much memory
};

// Both are core graphs. Inputs beyond those of the calls are state. Two quantizations of one model differ in every
// layer, so graphs whose scales differ are not run, and neither are those that are too large for it.
Lockstep run_in_lockstep(const Graph& reference, const Graph& tested, std::span<const ReferenceCall> recorded_calls);

}  // namespace opfit

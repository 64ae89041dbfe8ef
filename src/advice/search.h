#pragma once

#include "advice/dry_run.h"

// The search for the options that make a model fit a target.
namespace opfit {

struct Advice {
  DryRun whole;               // the best for the whole model, with as few further options as give that result
  std::optional<DryRun> cut;  // one that fits, where `whole` does not and a tail can be cut off
  std::set<int> tail;         // the source's layers that `cut` leaves out
};

Advice advise(const Question& question, const CompileOptions& asked);

// The options as if calibration data were given, which makes them quantize to int8 unless they say otherwise.
CompileOptions with_guessed_ranges(CompileOptions options);

}  // namespace opfit

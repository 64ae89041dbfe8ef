#pragma once

#include "advice/dry_run.h"
#include "compile/quantize.h"
#include "opfit/compare.h"

// What to suggest after a conversion with `options` has failed.
namespace opfit {

// The refusal's message, followed by a command that keeps the ranges apart.
std::string with_way_out(const RangeClash& clash, const Question& question, CompileOptions options);

// A command that avoids the op or the layer that a runtime computes wrongly, and still fits. Empty if there is none.
Strings command_that_avoids(const BadLayer& bad, const Question& question, const CompileOptions& options);

// For a result that lost too much accuracy: tries gentler precisions, the nearest first, until one `is_verified`.
// It drops the target, by clearing `is_target_chosen`, if that runs only integers.
std::optional<CompileOptions> options_that_keep_accuracy(const Profile& target, CompileOptions options,
                                                         const std::function<bool(const CompileOptions&)>& is_verified);

// The same rewrites without any rounding. If that result is wrong too, quantization was not the cause.
CompileOptions in_full_precision(const CompileOptions& options);

}  // namespace opfit

#pragma once

#include "compile/compile.h"
#include "opfit/compare.h"
#include "support/platform/file.h"

// Verifies the file that a compiled model was saved to, against its source.
namespace opfit {

struct VerifyTask {
  Path source;
  std::string output;  // the name under which to report the result
  VerifyOptions checks;
  bool has_own_data = false;      // the user gave data for verifying, and not only for calibrating
  bool accepts_any_loss = false;  // the user's own score has judged the accuracy
  std::string target_runtime;     // tried first, unless `checks` names a runtime; may be empty

  // Further conversions, which explain or repair a failure. Each may be unset.
  // Converts without rounding, and compares that result with the source.
  std::function<std::optional<Comparison>(const VerifyOptions& checks)> compare_in_full_precision;
  std::function<Strings()> command_that_keeps_accuracy;
  std::function<Strings(const BadLayer&)> command_that_avoids;
};

// The members are those of ConvertResult.
struct Verification {
  std::optional<Comparison> comparison;  // none if nothing can run the model; a warning then says why
  std::optional<Comparison> loss;
  Strings command;
  Strings warnings;

  bool verified() const { return comparison && comparison->match && comparison->conclusive; }
  bool failed() const { return comparison && !comparison->match; }
};

// A result of the same precision must match the source. One of another precision must match the built-in engine's run
// of the compiled graph, and must not lose too much against the source. Uses up `compiled.core_model`.
Verification verify(Compiled& compiled, const Path& written, const VerifyTask& task);

}  // namespace opfit

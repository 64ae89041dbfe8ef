#pragma once

#include "compile/options.h"
#include "legalize/legalize.h"
#include "target/profile.h"

namespace opfit {

void check_opset(const Profile& target, int opset);  // BadInput if the target cannot take it

// How to legalize and lower a model that has just been imported. The result refers to `target`.
LegalizeOptions legalize_options(const Model& imported, const Profile& target, const CompileOptions& options);

// Simplifies the model, rewrites what the target lacks, and lowers it to the ops of the target's format.
// `earlier` are the rewrites of an earlier step, which the result lists first.
Legalized lower_model(Model& model, const Profile& target, const LegalizeOptions& options,
                      const std::vector<AppliedRewrite>& earlier = {});

}  // namespace opfit

#pragma once

#include "runtime/session.h"
#include "verify/compiled.h"

namespace opfit {

// Runs a file that verify() has judged on the vendor's compiler that `task.checks.on` names, so that any difference is
// the vendor's. `simulator` is the file as compiled. If that is null, the compiler's failure is traced to a layer.
Comparison verify_on_simulator(const Compiled& compiled, const Path& written, const VerifyTask& task,
                               std::unique_ptr<InferenceSession> simulator);

}  // namespace opfit

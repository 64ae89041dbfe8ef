#pragma once

#include "compile/compile.h"

// The edits that apply to a model as read, before its ops are imported.
namespace opfit {

// Cuts the model, fixes the sizes of its inputs and freezes inputs.
Reference cut_and_fix_sizes(Model& as_read, const Edits& edits);

// Whether a cut is all that is asked for. The layers are then not imported, so even quantized ones round as they did.
bool can_stay_as_read(const Model& cut, const Reference& reference, const Profile& target,
                      const CompileOptions& options);

}  // namespace opfit

#pragma once

#include "formats/metadata.h"
#include "support/platform/file.h"

namespace opfit {

// A result may be saved beside the config of the source at `model`, which edits to its first input make untrue. This
// records what that config says, so that the result's own metadata can overrule it.
void add_scaling_by_config(const Path& model, ModelEdit& edit);

}  // namespace opfit

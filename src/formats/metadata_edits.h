#pragma once

#include "formats/metadata.h"

namespace opfit {

bool changes_anything(const ModelEdit& edit);

// Corrects what the edits have made false, and drops what cannot be corrected.
Metadata after_edits(Metadata metadata, const ModelEdit& edit);

}  // namespace opfit

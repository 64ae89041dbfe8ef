#pragma once

#include "api/request.h"

namespace opfit {

// Gives the model its source's metadata, corrected for the edits, and writes it. Returns the path of the main file,
// which stays staged until `files` are committed.
Path save(Compiled& compiled, const Request& request, StagedFiles& files);

}  // namespace opfit

#pragma once

#include "support/platform/file.h"

// Recognises common files that are not models which opfit reads: checkpoints, archives, web pages. For those, both
// functions throw a BadInput that says what the file is and what to do about it. Otherwise they return.
namespace opfit {

void reject_foreign_path(const Path& path);  // folders, and files that only their names give away
void reject_foreign_file(const MappedFile& file);

}  // namespace opfit

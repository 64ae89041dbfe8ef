#pragma once

#include "support/platform/file.h"

// What people hand over in place of a model. Both throw a BadInput that says what it is and what to do about it.
namespace opfit {

void reject_foreign_path(const Path& path);  // folders, and files that only their names give away
void reject_foreign_file(const MappedFile& file);

}  // namespace opfit

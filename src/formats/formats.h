#pragma once

#include "formats/common/format.h"

namespace opfit {

const Format& format_of(Dialect dialect);
const Format* format_for_extension(const Path& path);  // in any letter case; null for another extension

// Tells the format by the file's content. BadInput says what a file is instead, and what to do about it.
Model read_model(const Path& path);

// Gives a model as read the ports that its callers need, where the file leaves some out: a sparse network gets an input
// for its coordinates, and takes any number of voxels. Importing does it too; doing it again changes nothing.
void complete_interface(Model& model);

}  // namespace opfit

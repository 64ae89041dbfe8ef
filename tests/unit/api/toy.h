#pragma once

#include "formats/common/format.h"
#include "runtime/registry.h"

// A toy model is a text file: "toy", the length of a vector, and then steps that are applied to it, each with a number.
//
//   toy 4
//   scale 2
//   shift -1
namespace opfit::toy {

extern const Format kFormat;  // only read
RuntimeDefinition runtime();

extern const Format kListingFormat;  // only written: the names of a model's ops, one on each line

}  // namespace opfit::toy

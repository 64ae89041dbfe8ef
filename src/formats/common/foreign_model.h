#pragma once

#include "support/platform/file.h"

namespace opfit {

// A model of a training framework, which its owner must export before opfit can read it.
struct ForeignModel {
  enum class Kind : uint8_t { hugging_face, checkpoint };

  Kind kind;
  Path location;  // what an exporting tool must be given: a file or a folder
};

}  // namespace opfit

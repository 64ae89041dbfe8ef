#pragma once

#include "formats/onnx/import/converters.h"

namespace opfit::onnx::importing {

// The result and the mask of a Dropout that is, or may be, in training mode.
Values random_dropout(Builder& b, const Node& n);

bool is_seeded(const Node& n);
// Whether importing the node would change the numbers that a runtime draws. If so, ONNX to ONNX keeps the node as it
// is.
bool has_own_random_sequence(const Node& n);

}  // namespace opfit::onnx::importing

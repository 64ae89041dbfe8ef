#pragma once

#include "formats/onnx/import/converters.h"

namespace opfit::onnx::importing {

CheckedConverters random_ops();

// The result and the mask of a Dropout that is, or may be, in training mode.
Values random_dropout(Builder& b, const Node& n);

bool is_seeded(const Node& n);
// Whether a runtime draws other numbers for the node than for its core ops, so that ONNX should keep it as it is.
bool has_own_random_sequence(const Node& n);

}  // namespace opfit::onnx::importing

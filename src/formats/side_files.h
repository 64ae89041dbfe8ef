#pragma once

#include <optional>
#include <vector>

#include "support/platform/file.h"

namespace opfit {

// A file such as tokenizer.json that lies beside one of these files. Repositories on the Hugging Face Hub keep exports
// in a subfolder, such as onnx/, so there the folder above counts too.
std::optional<Path> side_file(const std::vector<Path>& places, std::string_view name);

}  // namespace opfit

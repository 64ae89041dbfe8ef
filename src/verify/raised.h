#pragma once

#include "graph/file.h"
#include "graph/model.h"

namespace opfit {

// Throws Blocked, as "FAILURE: 2 of 212 layers are blocked", unless there are no problems.
void block_on(Problems problems, std::string_view failure, size_t layer_count);

// Raises a model as read, all of it, and gives it the form that the engine runs fastest.
void prepare_for_engine(Model& model, const Path& path);

}  // namespace opfit

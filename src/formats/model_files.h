#pragma once

#include "graph/model.h"
#include "support/platform/file.h"

// A model on disk can be several files.
namespace opfit {

// Those beyond `path` itself that `model` was read from, relative to its folder.
std::vector<Path> weight_files(const Path& path, const Model& model);

std::vector<Path> files_written_for(const Path& output);  // itself, and those that may hold its weights

// BadInput if a model written to `output` could replace any file of the one that was read from `path`.
void protect_source(const Path& path, const Model& model, const Path& output);

}  // namespace opfit

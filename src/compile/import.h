#pragma once

#include "compile/options.h"
#include "target/profile.h"

namespace opfit {

// Turns a model's layers into core ops. If the result has the source's format, some may stay as read: those that cannot
// be imported, and those that are better left whole. Returns the layers that can be neither imported nor kept.
Problems import_model(Model& model, const Profile& target, const CompileOptions& options);

// A copy of an imported model that the built-in engine can run: inputs with a default value are constants in it.
Model runnable_copy(const Model& imported);

}  // namespace opfit

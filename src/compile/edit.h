#pragma once

#include "compile/options.h"
#include "target/profile.h"

// The edits that apply to an imported model.
namespace opfit {

// Builds preprocessing into the model and changes the layouts of its ports. Returns `io_map` with those changes.
IoMap edit_interface(Model& model, IoMap io_map, const Edits& edits, MissedOptions* missed = nullptr);

// Multiplies outputs by `edits.output_factors`, after edit_interface(). Returns `io_map` with those changes.
IoMap scale_outputs(Model& model, IoMap io_map, const Edits& edits);

// Whether a calibrated model's outputs must be computed in integers to the end.
bool has_integer_outputs(const Profile& target, const CompileOptions& options);

// The element type that the ports should have: the one asked for, or else the target's. Unknown: they stay as they are.
DType io_dtype_for(const Profile& target, const CompileOptions& options);
void set_io_dtype(Model& model, const Profile& target, const CompileOptions& options);  // after quantizing

}  // namespace opfit

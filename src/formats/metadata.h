#pragma once

#include "formats/common/model_edit.h"

// A model's metadata on its way from one format to another, and through edits.
namespace opfit {

Metadata metadata_of(const Model& model);  // as its source file has it; refuses damaged metadata

// How the model's metadata says that pictures are scaled for one input. Nothing if it does not say, or is damaged.
std::optional<PixelScaling> stated_scaling(const Model& as_read, std::string_view input_name);

// Gives the model its source's metadata in the form of `format`, without what the edits have made false. Notes say what
// was changed or dropped.
void carry_metadata(Model& model, Dialect format, const ModelEdit& edit);

}  // namespace opfit

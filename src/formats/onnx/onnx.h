#pragma once

#include "formats/common/format.h"

namespace opfit::onnx {

// The members of Format, which says what each does.
Model read(const MappedFile& file);
Problems import_ops(Model& model, const ImportOptions& options);
Strings imported_ops();
const std::vector<LoweringPattern>& lowering_patterns();
void finish(Model& model, const LowerOptions& options);
void write(const Model& model, StagedFiles& files);

void expose_sparse_inputs(Model& model);  // as complete_interface in formats.h

}  // namespace opfit::onnx

#pragma once

#include "formats/common/format.h"

namespace opfit::tflite {

inline constexpr Dialect kDialect{"tflite", "TFLite"};
extern const Format kFormat;

// These implement the members of Importer and Exporter, and are described there.
Model read(const MappedFile& file);
Problems import_ops(Model& model, const ImportOptions& options);
Strings imported_ops();
const std::vector<LoweringPattern>& lowering_patterns();
void finish(Model& model, const LowerOptions& options);
void write(const Model& model, StagedFiles& files);

}  // namespace opfit::tflite

#pragma once

#include "formats/common/format.h"

namespace opfit::openvino {

inline constexpr Dialect kDialect{"openvino", "OpenVINO IR"};
extern const Format kFormat;

constexpr const char* kCachePrecision =
    "cache_precision";  // in the extras of a graph whose caches hold_state made state

// These implement the members of Importer and Exporter, and are described there.
Model read(const MappedFile& file);
Problems import_ops(Model& model, const ImportOptions& options);
Strings imported_ops();
const std::vector<LoweringPattern>& lowering_patterns();
void finish(Model& model, const LowerOptions& options);
void hold_state(Model& model, const std::vector<GrowingState>& state, const LowerOptions& options);
void write(const Model& model, StagedFiles& files);

}  // namespace opfit::openvino

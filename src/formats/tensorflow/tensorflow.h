#pragma once

#include "formats/common/format.h"

namespace opfit::tensorflow {

// Nodes have the first dialect, whichever of the two formats they were read from.
inline constexpr Dialect kDialect{"tensorflow", "TensorFlow"};
inline constexpr Dialect kSavedModelDialect{"saved_model", "SavedModel"};
extern const Format kFormat;  // a frozen GraphDef
extern const Format kSavedModelFormat;

// These implement the members of Importer, and are described there.
Model read_frozen_graph(const MappedFile& file);
Model read_saved_model(const MappedFile& file);
Problems import_ops(Model& model, const ImportOptions& options);
Strings imported_ops();

}  // namespace opfit::tensorflow

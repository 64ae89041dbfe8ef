#pragma once

#include "formats/common/format.h"

// The .pt2 archives that torch.export.save writes.
namespace opfit::torch {

inline constexpr Dialect kDialect{"torch", "torch.export"};
extern const Format kFormat;

// These implement the members of Importer, and are described there.
Match recognize(const MappedFile& file);
Model read(const MappedFile& file);
Problems import_ops(Model& model, const ImportOptions& options);
Strings imported_ops();

}  // namespace opfit::torch

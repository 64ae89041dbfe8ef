#include "formats/torch/torch.h"

namespace opfit::torch {
namespace {

constexpr Importer kImporter{
    .recognize = recognize, .read = read, .import_ops = import_ops, .imported_ops = imported_ops};

}  // namespace

constinit const Format kFormat{.dialect = kDialect, .extension = ".pt2", .importer = &kImporter};

}  // namespace opfit::torch

#include "formats/keras/keras.h"

namespace opfit::keras {
namespace {

constexpr Importer kImporter{
    .recognize = recognize, .read = read, .import_ops = import_ops, .imported_ops = imported_ops};

}  // namespace

constinit const Format kFormat{.dialect = kDialect,
                               .extension = ".keras",
                               .channels_last = true,
                               .size_dtype = DType::int32,
                               .importer = &kImporter};

}  // namespace opfit::keras

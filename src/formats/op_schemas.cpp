#include "formats/op_schemas.h"

#include "formats/formats.h"

namespace opfit {

const OpSchema& schema_of(Dialect dialect) {
  static const OpSchema empty;
  const Format* format = format_with_id(dialect.id);
  return format && format->op_schema ? format->op_schema() : empty;
}

}  // namespace opfit

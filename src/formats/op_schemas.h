#pragma once

#include "formats/common/op_schema.h"

namespace opfit {

// The schema that a registered format gives. It is empty for core, and for a format that has none.
const OpSchema& schema_of(Dialect dialect);

inline OpKind kind_of(const Node& node) { return schema_of(node.dialect).op(node.type).kind; }

}  // namespace opfit

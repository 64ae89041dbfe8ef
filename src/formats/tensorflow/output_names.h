#pragma once

#include "formats/tensorflow/graph_def.h"

namespace opfit::tensorflow {

constexpr int64_t kMostOutputs = 1 << 16;

// The names of an op's outputs, if it has several and opfit knows them. A function's nodes refer to outputs by name.
Strings output_names(std::string_view op);

// How many outputs a node has, as far as its op and attributes tell. Those of an unknown op count as one.
int64_t output_count(const NodeDef& node);

}  // namespace opfit::tensorflow

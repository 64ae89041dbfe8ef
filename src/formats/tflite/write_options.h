#pragma once

#include "formats/tflite/schema.h"
#include "formats/tflite/table_writer.h"
#include "graph/node.h"

namespace opfit::tflite {

// The fields of an Operator that hold the node's options. `subgraphs` has the index of each of its bodies.
// Refuses an option that the schema lacks.
std::vector<Slot> write_options(TableWriter& tables, const Node& node, const OptionTable& schema,
                                const Ints& subgraphs);

}  // namespace opfit::tflite

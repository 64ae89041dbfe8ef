#pragma once

#include "formats/tensorflow/graph_def.h"

namespace opfit::tensorflow {

// Follows the node that restores a checkpoint. Returns, for each variable's node, the key of its value in the bundle.
// The key is empty for a variable that holds only a slice of that value.
std::map<std::string, std::string> restored_keys(GraphDef& graph, const std::string& restore_node);

}  // namespace opfit::tensorflow

#pragma once

#include "formats/tensorflow/graph_def.h"

namespace opfit::tensorflow {

bool has_dataflow_control(const Function& function);  // TensorFlow 1's conditions or loops

// Replaces TensorFlow 1's conditions and loops by If and While nodes, and keeps only what the results and effects need.
// Each Merge and Exit becomes an Identity of the same name. A node that fits no such structure is marked with kRefusal.
Function functionalized(const Function& function);

}  // namespace opfit::tensorflow

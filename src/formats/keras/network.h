#pragma once

#include "formats/keras/config.h"
#include "graph/model.h"

namespace opfit::keras {

// Makes a node for each call of a layer. Keras passes masks along with tensors, unseen; here they become values.
Graph graph_of(const Layer& model, int version);

}  // namespace opfit::keras

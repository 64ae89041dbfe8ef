#pragma once

#include "formats/keras/config.h"

namespace opfit::keras {

// Before version 2.4, TensorFlow saved a function that was called on a layer's output as a TensorFlowOpLayer, which
// holds one node of a graph. If its op is a common one, this turns the layer into a call of the matching function.
void restate_as_function(Layer& layer);

}  // namespace opfit::keras

#pragma once

#include "formats/keras/config.h"
#include "formats/keras/hdf5.h"

// Gives each layer of a model its weights, in the order in which the layer makes them.
namespace opfit::keras {

void bind_h5_weights(Layer& model, const Hdf5File& file, int version);
void bind_archived_weights(Layer& model, const Hdf5File& file);  // from the model.weights.h5 of a .keras file

}  // namespace opfit::keras

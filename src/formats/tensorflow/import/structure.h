#pragma once

#include "formats/tensorflow/import/converters.h"

// The op converters that give a graph its structure, as opposed to those that only compute.
namespace opfit::tensorflow::importing {

CheckedConverters control_converters();
CheckedConverters list_converters();
CheckedConverters random_converters();
CheckedConverters passing_converters();  // ops that hand a tensor on, and variables

const OpConverter* find_converter(const Node& n);

// Dropout that keeps everything still compares noise with a threshold. Returns the result of such a Floor or
// comparison if it is the same for any noise; otherwise null.
Value settled_noise(Builder& b, const Node& n);

// Adds an input and an output for each variable that the model assigns. Call it before importing, and the function that
// it returns after.
std::function<void()> expose_state(Model& model);

// Takes out of conditions and loops what no output depends on, which may hold ops that cannot be imported.
void trim_control(Graph& graph);

}  // namespace opfit::tensorflow::importing

#pragma once

#include "graph/model.h"

// Changes to a model's interface that the user asks for. A request that does not suit the model is BadInput.
namespace opfit {

// The place of a port, by its name. An empty name stands for the only one. A wrong name gets the nearest ones.
size_t input_index(const Graph& graph, std::string_view name);
size_t output_index(const Graph& graph, std::string_view name);

// On a graph as read, before importing.

// A negative size stays dynamic. Sizes that the file fixed may be changed, but not the rank. The sizes that the file
// declares for computed values are stale afterwards, so cut first, and raise afterwards.
void set_input_shape(Graph& graph, std::string_view input, const Ints& sizes);
// The input becomes a constant, of its own kind. One value fills a static shape; several must fill it exactly.
void freeze_input(Graph& graph, std::string_view input, const Tensor& value);

// The type of the tensor with this name, if it can be told, as by importing a clone of the model.
using TypeLookup = std::function<std::optional<Type>(const std::string& tensor)>;

// Keeps what lies between the tensors in `start_at` and those in `stop_at`; an empty list leaves that end as it is.
// A name is that of a tensor or a port, or of a layer, which stands for its run-time inputs in `start_at` and for its
// outputs in `stop_at`. "layer:1" is a layer's second output and "1:layer" its second input.
// New inputs come first, in the order given, and then those old ones that are still needed. `lookup` is asked, before
// anything changes, only for new ports whose type the file leaves open. Works on nodes of any dialect.
void cut(Model& model, const Strings& start_at, const Strings& stop_at, const TypeLookup& lookup = {});

// On an imported graph. Call simplify afterwards: it folds what it can into the first convolution.

// new input -> reverse the channels -> subtract the mean -> divide by the scale -> the model as it was
struct Preprocessing {
  bool reverse_channels = false;
  Floats mean, scale;               // empty, or one number, or one for each channel, in the original model's order
  std::optional<int> channel_axis;  // from a layout that the user gave
};
// A quantized input becomes float32 if there is a mean or a scale.
void add_preprocessing(Model& model, std::string_view input, const Preprocessing& steps);
// Told by the spatial ops that the input reaches, or else as its only axis of size 3, if that is where an image has
// its channels. Nothing where that is ambiguous.
std::optional<int> find_channel_axis(Value input);

// Axis i of the new port is axis perm[i] of the old one.
void transpose_input(Graph& graph, size_t index, const Perm& perm);
void transpose_output(Graph& graph, size_t index, const Perm& perm);

// Makes every port that holds real numbers int8, uint8, int16 or float32. The integer kinds need a quantized graph,
// whose own scales the ports take; a port next to a float layer stays as it is, with a note.
void set_boundary_dtype(Model& model, DType dtype);

}  // namespace opfit

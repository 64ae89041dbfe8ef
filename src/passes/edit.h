#pragma once

#include "graph/model.h"

// Changes to a model's interface that the user asks for. A request that the model does not allow throws BadInput.
namespace opfit {

// The index of the port with this name. An empty name means the only port. For an unknown name, the error suggests the
// closest ones.
size_t input_index(const Graph& graph, std::string_view name);
size_t output_index(const Graph& graph, std::string_view name);

// The following work on a graph as read from its file, before import.

// A negative size stays dynamic. Sizes that the file fixed may be changed, but not the rank. This makes the file's
// shapes of computed values stale, so call cut() before it, and import the graph after it.
void set_input_shape(Graph& graph, std::string_view input, const Ints& sizes);
// Replaces the input with a constant of the input's dtype. A single value is broadcast to a static shape; several
// values must fill the shape exactly. They are stored values, and an integer dtype must hold them exactly.
void freeze_input(Graph& graph, std::string_view input, const Tensor& value);

// Returns the type of the tensor with this name, if it can be inferred, for example by importing a clone of the model.
using TypeLookup = std::function<std::optional<Type>(const std::string& tensor)>;

// Keeps what lies between the tensors in `start_at` and those in `stop_at`; an empty list leaves that end as it is. A
// name is that of a tensor or a port, or of a layer, which stands for its run-time inputs in `start_at` and for its
// outputs in `stop_at`. "layer:1" is a layer's second output and "1:layer" its second input.
// New inputs come first, in the order given, and then those old ones that are still needed. `lookup` is called before
// anything changes, and only for new ports whose type the file does not fully give. Works on nodes of any dialect.
void cut(Model& model, const Strings& start_at, const Strings& stop_at, const TypeLookup& lookup = {});

// The following work on an imported graph. Call simplify afterwards: it folds what it can into the first convolution.

// new input -> reverse the channels -> subtract the mean -> divide by the scale -> the model as it was
struct Preprocessing {
  bool reverse_channels = false;
  Floats mean, scale;               // empty, or one number, or one for each channel, in the original model's order
  std::optional<int> channel_axis;  // from a layout that the user gave
};
// A quantized input becomes float32 if there is a mean or a scale.
void add_preprocessing(Model& model, std::string_view input, const Preprocessing& steps);
// Infers an input's channel axis from the spatial ops that it reaches. Failing that, takes its only axis of size 3, if
// that is where an image would have its channels. Returns nullopt if the axis is ambiguous.
std::optional<int> find_channel_axis(Value input);

// Axis i of the new port is axis perm[i] of the old one.
void transpose_input(Graph& graph, size_t index, const Perm& perm);
void transpose_output(Graph& graph, size_t index, const Perm& perm);

// Makes every port that holds real numbers int8, uint8, int16 or float32. The integer dtypes need a quantized graph,
// whose own scales the ports take; a port next to a float layer stays as it is, with a note.
void set_boundary_dtype(Model& model, DType dtype);
void prefer_boundary_dtype(Model& model, DType dtype);  // the same, but it is no error if every port stays float

}  // namespace opfit

#pragma once

#include "formats/common/import.h"

namespace opfit::tflite::importing {

// The op converters of each family of ops. One whose op only copies stored values need not set the quantization of its
// results: they are reinterpreted with the declared one afterwards, as in the runtime.
OpConverters control_converters();
OpConverters elementwise_converters();
OpConverters indexing_converters();
OpConverters linear_converters();
OpConverters movement_converters();
OpConverters recurrent_converters();
OpConverters reduction_converters();
OpConverters spatial_converters();
OpConverters spectral_converters();
OpConverters detection_converters();
OpConverters mediapipe_converters();
OpConverters random_converters();

const OpConverter* find_converter(const Node& n);

bool is_seeded(const Node& n);  // a random op with a fixed seed

// Whether the node is a nearest-neighbour resize that no core Resize matches exactly, and so is imported as Gathers.
bool resizes_by_gather(const Node& n);

// Whether the node is the SPACE_TO_BATCH_ND or BATCH_TO_SPACE_ND with which TensorFlow dilates a convolution.
bool dilates_convolution(const Node& n);

// Core has no complex numbers. They become float32 with a last axis of size 2, for the real and imaginary parts.
bool is_complex(Value x);
Outcome import_on_complex(Builder& b, const Node& n, const OpConverter& real);

// Turns the model's variables into extra inputs and outputs, unless they may stay as they are. Returns a function that
// completes those outputs; call it after the graph is imported.
std::function<void()> expose_state(Model& model, const ImportOptions& options, Problems& problems);

}  // namespace opfit::tflite::importing

#pragma once

#include "formats/common/import.h"

namespace opfit::tflite::importing {

using OpConverters = std::vector<OpConverter>;

// A mapping need not give its results their declared quantization where the op only copies stored values: they are
// reinterpreted afterwards, as the runtime would.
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

constexpr bool kStays = true;  // for OpConverter::stays_in_own_format

const OpConverter* find_converter(const Node& n);

// Whether the node reads cells that no core Resize does.
bool resizes_by_gather(const Node& n);

// Whether the node is the SPACE_TO_BATCH_ND or BATCH_TO_SPACE_ND with which TensorFlow dilates a convolution.
bool dilates_convolution(const Node& n);

// Core has no complex numbers. They become float32 with a last axis for the two parts.
bool is_complex(Value x);
Outcome import_on_complex(Builder& b, const Node& n, const OpConverter& real);

// Turns variables that may not stay into further inputs and outputs. Call the result once the graph is imported.
std::function<void()> expose_state(Model& model, const ImportOptions& options, Problems& problems);

}  // namespace opfit::tflite::importing

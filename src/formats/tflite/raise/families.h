#pragma once

#include "formats/common/raise.h"

namespace opfit::tflite::raising {

using Mappings = std::vector<Mapping>;

// A mapping need not give its results their declared quantization where the op only copies stored values: they are
// reinterpreted afterwards, as the runtime would.
Mappings control_mappings();
Mappings elementwise_mappings();
Mappings indexing_mappings();
Mappings linear_mappings();
Mappings movement_mappings();
Mappings recurrent_mappings();
Mappings reduction_mappings();
Mappings spatial_mappings();
Mappings spectral_mappings();
Mappings detection_mappings();
Mappings mediapipe_mappings();

constexpr bool kStays = true;  // for Mapping::stays_in_own_format

const Mapping* find_mapping(const Node& n);

// Whether the node reads cells that no core Resize does.
bool resizes_by_gather(const Node& n);

// Whether the node is the SPACE_TO_BATCH_ND or BATCH_TO_SPACE_ND with which TensorFlow dilates a convolution.
bool dilates_convolution(const Node& n);

// Core has no complex numbers. They become float32 with a last axis for the two parts.
bool is_complex(Value x);
Outcome raise_on_complex(Builder& b, const Node& n, const Mapping& real);

// Turns variables that may not stay into further inputs and outputs. Call the result once the graph is raised.
std::function<void()> expose_state(Model& model, const RaiseOptions& options, Problems& problems);

}  // namespace opfit::tflite::raising

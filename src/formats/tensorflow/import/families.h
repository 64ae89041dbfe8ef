#pragma once

#include "formats/common/size_operands.h"
#include "formats/tensorflow/import/converters.h"

namespace opfit::tensorflow::importing {

CheckedConverters audio_converters();
CheckedConverters complex_converters();
CheckedConverters detection_converters();
CheckedConverters elementwise_converters();
CheckedConverters image_converters();
CheckedConverters indexing_converters();
CheckedConverters linear_converters();
CheckedConverters movement_converters();
CheckedConverters normalization_converters();
CheckedConverters quantization_converters();
CheckedConverters recurrent_converters();
CheckedConverters reduction_converters();
CheckedConverters window_converters();

// Core has no complex numbers. They become floats with a last axis of size 2, for the real and imaginary parts. Only a
// node's type attributes tell which of its operands are such pairs.
bool handles_complex(const Node& n);
Outcome import_on_complex(Builder& b, const Node& n, const CheckedConverter& converter);

bool is_ordinary(const Node& n);  // whether one of these families has its op
DType type_attribute(const Node& n, std::string_view name, DType fallback = DType::unknown);
PadMode mirror_mode(const Node& n);
bool is_channels_last(const Node& n);  // by its data_format

}  // namespace opfit::tensorflow::importing

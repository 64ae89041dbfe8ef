#pragma once

#include "formats/common/json.h"
#include "formats/metadata.h"

// Where each format's own software looks for class names and for the scaling of pictures.
namespace opfit {

namespace metadata_key {
constexpr const char* kLabels = "model_info labels";
constexpr const char* kMeans = "model_info mean_values";
constexpr const char* kScales = "model_info scale_values";
constexpr const char* kTakesRgb = "model_info reverse_input_channels";  // the Model API starts from BGR
constexpr const char* kPixelFormat = "Image.BitmapPixelFormat";         // these two are from ONNX's specification
constexpr const char* kPixelRange = "Image.NominalPixelRange";
}  // namespace metadata_key

// Each of these gives nothing where the metadata does not say, or says it in a form that makes no sense.
std::optional<PixelScaling> scaling_of_input(const Metadata& metadata, size_t index);
std::optional<PixelScaling> model_info_scaling(const Metadata& metadata);
std::optional<PixelScaling> onnx_scaling(const Metadata& metadata);
std::optional<PixelScaling> tflite_scaling(const Json& tensor_metadata);

void set_model_info_scaling(Metadata& metadata, const PixelScaling& scaling);
Json normalization_unit(const PixelScaling& scaling);  // a ProcessUnit of TFLITE_METADATA

// Adds what the software of `format` reads, where the metadata has the same facts in another form.
Metadata with_conventions(Metadata metadata, Dialect format, const PortShapes& ports);
// The reverse, so that a round trip gains nothing.
Metadata without_conventions(const Metadata& metadata, Dialect format, const PortShapes& ports);

}  // namespace opfit

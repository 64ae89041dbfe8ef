#pragma once

#include "formats/common/metadata.h"

namespace opfit {

// How the pixels of a picture, from 0 to 255, become an input: (pixel - mean) / scale.
struct PixelScaling {
  Floats mean{0}, scale{1};    // one number, or one for each channel in the input's order
  std::optional<bool> is_rgb;  // false for BGR
  std::string origin;          // the part of the metadata that says so
};

// Nothing if both lists are empty, or if the numbers make no sense.
std::optional<PixelScaling> checked_scaling(const Floats& mean, const Floats& scale, const char* origin);
Floats numbers_in(std::string text);  // "[1, 2]" or "1 2"; NaN for a word that is no number

// The keys of OpenVINO's Model API. They are plain text that any format can hold, so opfit uses them in all formats to
// state a scaling that it has changed.
namespace metadata_key {
constexpr const char* kMeans = "model_info mean_values";
constexpr const char* kScales = "model_info scale_values";
constexpr const char* kTakesRgb = "model_info reverse_input_channels";  // the Model API starts from BGR
}  // namespace metadata_key

std::optional<PixelScaling> model_info_scaling(const Metadata& metadata);
void set_model_info_scaling(Metadata& metadata, const PixelScaling& scaling);

}  // namespace opfit

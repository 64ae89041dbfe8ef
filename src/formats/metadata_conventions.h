#pragma once

#include "formats/common/metadata_support.h"

// Questions about metadata that any format's convention may answer. Each gives nothing where the metadata does not say,
// or says it in a form that makes no sense.
namespace opfit {

std::vector<const MetadataSupport*> metadata_conventions();  // of all formats, the highest precedence first

std::optional<PixelScaling> conventional_scaling(const Metadata& metadata, size_t input);
std::optional<PixelScaling> implied_scaling(const Metadata& metadata);  // of the first input, by the exporter's name
std::optional<PixelScaling> scaling_of_input(const Metadata& metadata, size_t input);  // the first of those two

// Adds the keys that a format's software reads, where the metadata has the same facts in another form.
Metadata with_convention(Metadata metadata, const MetadataSupport& convention, const PortShapes& ports);
// The reverse, so that a round trip gains nothing.
Metadata without_convention(const Metadata& metadata, const MetadataSupport& convention, const PortShapes& ports);

}  // namespace opfit

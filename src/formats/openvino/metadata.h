#pragma once

#include "formats/common/metadata_support.h"

namespace opfit::openvino {

extern const MetadataSupport kMetadataSupport;

Metadata read_metadata(const Model& model);
void store_metadata(Model& model, const Metadata& metadata);  // into the model's extras, for the writer

// Removes everything from a layer's or a port's rt_info, except the layout and the flags that OpenVINO acts on.
void remove_annotations(Attributes& holder);

}  // namespace opfit::openvino

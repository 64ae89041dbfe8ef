#pragma once

#include "formats/common/metadata_support.h"

namespace opfit::openvino {

extern const MetadataSupport kMetadataSupport;

Metadata read_metadata(const Model& model);
void store_metadata(Model& model, const Metadata& metadata);  // where the writer finds it

// Leaves of a layer's or a port's rt_info only the flags that steer OpenVINO, and the layout.
void remove_annotations(Attributes& holder);

}  // namespace opfit::openvino

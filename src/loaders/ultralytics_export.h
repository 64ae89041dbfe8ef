#pragma once

#include "compile/options.h"
#include "formats/common/metadata.h"

namespace opfit {

// What a model that Ultralytics exported takes and gives.
struct UltralyticsExport {
  Metadata metadata;
  std::string task;
  bool is_end_to_end = false;  // it gives a row for each detection, and not a column for each candidate
  bool is_dynamic = false;
  bool is_channels_last = false;
  FixedShape input;  // at the size of the export, if it is dynamic
  int64_t height = 0;
  int64_t width = 0;

  // The output with the boxes, if the task has any.
  struct Boxes {
    size_t output = 0;
    int axis = 0;      // along which a box's numbers lie
    Floats in_pixels;  // for each of them: the picture's width for an x, its height for a y, and otherwise 1
    size_t first_mask_weight = 0;  // at the end if there are no masks
    bool are_fractions = false;    // of the picture's size, and not pixels
  };
  std::optional<Boxes> boxes;
  std::optional<size_t> masks;  // the output with the prototypes
};

bool is_ultralytics_export(const Model& as_read);
bool keypoints_lack_visibility(const Model& exported);
// BadInput, with the way out, for any other model.
UltralyticsExport read_export(const Model& as_read, const CompileOptions& options);

// For metadata.yaml. `has_int8_fractions` tells the loader of Rockchip's files to scale the boxes.
std::string metadata_as_yaml(const UltralyticsExport& model, bool is_dynamic, bool has_int8_fractions);

}  // namespace opfit

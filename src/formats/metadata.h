#pragma once

#include "formats/common/metadata.h"

// A model's metadata on its way from one format to another, and through edits.
namespace opfit {

Metadata metadata_of(const Model& model);  // as its source file has it; refuses damaged metadata

// How the pixels of a picture, from 0 to 255, become an input: (pixel - mean) / scale.
struct PixelScaling {
  Floats mean{0}, scale{1};    // one number, or one for each channel in the input's order
  std::optional<bool> is_rgb;  // false for BGR
  std::string origin;          // the part of the metadata that says so
};
std::optional<PixelScaling> stated_scaling(const Model& as_read, std::string_view input_name);

// What a conversion did to one input or output.
struct PortEdit {
  std::string name;
  std::optional<size_t> source_index;  // none for a port that the source lacks
  Ints shape;                          // -1 for a dynamic size
  bool is_resized = false;
  std::optional<Perm> perm;  // axis i is the source's axis perm[i]
  Encoding before, after;    // unknown, or equal, if the element type is as it was
  bool reverses_channels = false;
  Floats mean, scale;                             // now built into the model
  std::optional<PixelScaling> scaling_by_config;  // what a file beside the source says of the input before the edit

  bool is_recoded() const { return before != after; }
  bool is_rescaled() const { return !mean.empty() || !scale.empty(); }
  bool is_edited() const { return is_resized || perm || is_recoded() || reverses_channels || is_rescaled(); }
};

// The shapes of a model's ports, as in PortEdit.
struct PortShapes {
  std::vector<Ints> inputs, outputs;
  bool first_input_is_float = false;
};

struct ModelEdit {
  PortShapes source, result;
  std::vector<PortEdit> inputs, outputs;  // of the result
  bool changes_precision = false;
};

// Gives the model its source's metadata in the form of `format`, without what the edits have made false. Notes say what
// was changed or dropped.
void carry_metadata(Model& model, Dialect format, const ModelEdit& edit);

}  // namespace opfit

#pragma once

#include "formats/common/pixel_scaling.h"

// How a conversion changed a model's inputs and outputs, as far as its metadata must follow.
namespace opfit {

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

using PortEdits = std::vector<PortEdit>;

const PortEdit* edit_of(const PortEdits& ports, size_t source_index);  // null if the result lacks that port
bool loses_ports(const PortEdits& ports, size_t source_count);

// The part of `scaling` that is left for the caller, now that the model does some of it. Both give real values.
PixelScaling remaining_scaling(const PixelScaling& scaling, const PortEdit& input);
// The same for software that knows nothing of quantization, and so needs the stored integers.
PixelScaling remaining_stored_scaling(PixelScaling scaling, const PortEdit& input);

}  // namespace opfit

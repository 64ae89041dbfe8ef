#pragma once

#include "data/image.h"
#include "data/input.h"
#include "data/log_mel.h"
#include "data/points.h"

namespace opfit {

// How a picture, a sound or a point cloud becomes a tensor: --prepare.
struct Preparation {
  enum class Fit : uint8_t { stretch, crop, letterbox, letterbox_top_left };

  Fit fit = Fit::stretch;
  int64_t shorter_side = 0;  // before a crop; 0: just enough to cover the input
  uint8_t fill = 0;
  Filter filter = Filter::linear;
  Ints size;  // height and width, for an input with dynamic ones; empty: the picture's own
  std::optional<bool> channels_last;
  bool bgr = false;
  std::vector<float> mean;  // these two: none, one, or one for each of the model's channels
  std::vector<float> scale;
  int bits = 0;              // 8 narrows a 16-bit picture and 16 keeps it; 0: as the input and the scaling suggest
  bool standardize = false;  // these two: sound only
  int rate = 0;              // in Hz; 0: as recorded
  LogMel log_mel;
  Voxelizing voxels;

  bool has_scaling() const { return !mean.empty() || !scale.empty(); }

  // "letterbox=topleft,fill=114,bgr" or "crop=256,mean=[123.7,116.3,103.5],scale=58". BadInput lists the steps.
  static Preparation parse(std::string_view steps);
};

// A tensor for the input, and a sentence on what was done.
struct Prepared {
  Tensor tensor;
  std::string description;
  int bits = 0;                // of a picture, as it was fed
  bool is_one_colour = false;  // of a picture, before it was resized and scaled
  bool is_cut = false;         // of a sound that is longer than the input
};

// The channels of an input that is shaped like pictures: 1, 3 or 4. Nothing for any other.
std::optional<int> picture_channels(const InputSpec& input, const Preparation& how);

Prepared prepare_picture(const Path& path, const InputSpec& input, const Preparation& how);
Prepared prepare_sound(const Path& path, const InputSpec& input, const Preparation& how);

// "127.5", "1,2,3", "[1,2,3]" or "(1 2 3)". BadInput names `flag`.
std::vector<float> parse_floats(std::string_view text, std::string_view flag);

}  // namespace opfit

#pragma once

#include "graph/model.h"
#include "support/platform/file.h"

// What a model says about the pictures and sounds that it takes.
namespace opfit {

// The input takes (pixel - mean) / scale, for pixels from 0 to 255.
struct PictureStatement {
  Floats mean{0};  // these two: one number, or one for each of the input's channels
  Floats scale{1};
  bool is_bgr = false;
  std::string geometry;  // steps of --prepare; may be empty
  std::string origin;    // "the model's metadata"
};

struct SoundStatement {
  int64_t rate = 0;
  bool standardize = false;
  std::string features;  // steps of --prepare; empty for a waveform
  std::string origin;
};

// From Hugging Face's preprocessor_config.json, or timm's config.json, beside the model.
std::optional<PictureStatement> pictures_by_config(const Path& model);
std::optional<SoundStatement> sounds_by_config(const Path& model);

// Infers the range of x from a normalization, (x - mean) / scale: one with a mean of 124 is for pixels from 0 to 255,
// and one with a mean of 0.485 for pixels from 0 to 1. Nothing where it is like neither.
std::optional<PictureStatement> pictures_by_normalization(const Floats& mean, const Floats& scale);
// The same, for the arithmetic with which an imported graph starts.
std::optional<PictureStatement> pictures_by_first_layers(Value input);
// An 8-bit input takes a picture's bytes, so its scale and zero point say which numbers those stand for.
std::optional<PictureStatement> pictures_by_encoding(Value input);

}  // namespace opfit

#pragma once

#include "compile/options.h"
#include "opfit/common.h"
#include "target/profile.h"
#include "verify/model_under_test.h"

// Completes --prepare with what the model itself says about its pictures and sounds. The user's steps win.
namespace opfit {

constexpr std::string_view kScalingChoices =
    "  --prepare imagenet                 ImageNet's mean and deviation: torchvision, most of timm\n"
    "  --prepare mean=127.5,scale=127.5   -1 to 1: MobileNet, Inception, most of TensorFlow\n"
    "  --prepare scale=255                0 to 1: YOLOv5 and later, most image-to-image models\n"
    "  --prepare scale=1                  0 to 255: YOLOX, and models that normalize for themselves";

struct StatedPreparation {
  Strings prepare;  // in place of DataOptions::prepare
  Strings notes;    // what was added, and where it came from
};

// A model that is about to be compiled. Its edits, such as a built-in mean, change what the inputs take.
struct PlannedModel {
  Path path;
  const Model& source;
  const Profile& target;
  const CompileOptions& options;
};

// `data` has the sources to verify on and the user's steps. BadInput if pictures among `calibration_sources` would feed
// an input of unknown scaling.
StatedPreparation stated_preparation(const PlannedModel& model, const DataOptions& data,
                                     const Strings& calibration_sources);
// For a model file as it is.
StatedPreparation stated_preparation(const ModelUnderTest& model, const DataOptions& data);

// Whether calibrating from pictures needs --prepare: an input is shaped like them, and nothing says how to scale them.
bool lacks_picture_scaling(const PlannedModel& model);

}  // namespace opfit

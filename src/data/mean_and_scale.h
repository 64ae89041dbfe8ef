#pragma once

#include "data/prepare.h"

// The steps `mean` and `scale` of --prepare, which pictures and sounds share.
namespace opfit {

// One value for each channel, from none, one or that many. BadInput names `step`.
std::vector<float> per_channel(const std::vector<float>& values, float fallback, int channels, std::string_view step);

// Adds "minus ..." and "divided by ...", where they change anything.
void describe_scaling(const Preparation& how, std::vector<std::string>& steps);

}  // namespace opfit

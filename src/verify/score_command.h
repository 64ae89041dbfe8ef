#pragma once

#include <optional>

#include "support/platform/file.h"

namespace opfit {

// Runs the user's --score command, with `model` in place of each {}, and returns the last number that it prints.
// BadInput if it fails, prints no number or outlasts `timeout` seconds.
double run_score_command(std::string command, const Path& model, std::optional<double> timeout);

}  // namespace opfit

#pragma once

#include "verify/parts.h"

// A detector's raw output has a row for each anchor, with a box and scores. Most rows are background, where training
// left the other values free, so that rounding moves them a long way and does no harm.
namespace opfit {

// The rows in which either model detects something, as [rows, values] for each call. Nothing if the output is not
// such a table, or has too few detections to tell.
std::optional<std::vector<OutputPair>> rows_with_detections(const std::vector<OutputPair>& calls);

}  // namespace opfit

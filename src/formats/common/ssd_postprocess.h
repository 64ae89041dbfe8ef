#pragma once

#include "ops/builder.h"

// Only the result of NonMaxSuppression has a dynamic size. It is padded to a fixed length at once, so that all later
// shapes are static.
namespace opfit {

constexpr int64_t kMostDetections = int64_t{1} << 20;
constexpr int64_t kDetectionsPerClass = 100;  // the default of the option detections_per_class

// Turns the rows that NonMaxSuppression found among scores [C, N] into `length` entries of class * N + box, padded with
// -1.
Value detection_list(Builder& b, Value found, Value scores, Dim length);

// The custom op that ends the SSD models of the Object Detection API: it decodes boxes and suppresses them.
// (box codes [1, N, 4], scores [1, N, C], anchors [N, 4]) -> (boxes, classes, scores, count)
Values ssd_postprocess(Builder& b, const Node& n, const Attributes& stored_options);

}  // namespace opfit

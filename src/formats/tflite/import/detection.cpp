#include "formats/common/ssd_postprocess.h"
#include "formats/common/suppression.h"
#include "formats/tflite/custom_options.h"
#include "formats/tflite/import/operands.h"

namespace opfit::tflite::importing {
namespace {

Outcome import_detection_postprocess(Builder& b, const Node& n) { return ssd_postprocess(b, n, custom_options(n)); }

template <bool GivesScores>
Outcome import_non_max_suppression(Builder& b, const Node& n) {
  if (GivesScores && n.input(5).constant().item() != 0)
    return refuse("soft suppression (sigma above 0) is not supported");
  const Dim most = single_size(b, n.input(2));
  if (most.high() < 0 || most.low() > kMostDetections) return refuse("it asks for {} boxes", most);
  const Value scores = b.unsqueeze(n.input(1), {0});
  const Value found =
      suppress_inclusively(b, b.unsqueeze(n.input(0), {0}), b.unsqueeze(scores, {0}), most, n.input(3), n.input(4));
  const Value list = detection_list(b, found, scores, most);
  const Value chosen = b.maximum(list, 0.0);
  const Value count = b.reduce(ReduceFn::sum, b.cast(b.less(-1.0, list), DType::int32), {0}, false);
  if (!GivesScores) return Values{chosen, count};
  return Values{chosen, b.gather(b.pad(n.input(1), {1}, {0}), b.plus(list, 1.0), 0), count};
}

}  // namespace

OpConverters detection_converters() {
  return {
      {"NON_MAX_SUPPRESSION_V4", import_non_max_suppression<false>, kStays},
      {"NON_MAX_SUPPRESSION_V5", import_non_max_suppression<true>, kStays},
      {"TFLite_Detection_PostProcess", import_detection_postprocess, kStays},
  };
}

}  // namespace opfit::tflite::importing

#include "quantize/calibration_files.h"

#include <algorithm>
#include <cmath>

#include "data/extremes.h"
#include "support/error.h"

namespace opfit {
namespace {

void refuse_non_finite(const Tensors& tensors, const InputSpecs& inputs, const std::string& sample) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!is_float(tensors[i].dtype()) || tensors[i].count() == 0) continue;
    const Extremes found = extremes_of(tensors[i]);
    if (std::isfinite(found.lowest) && std::isfinite(found.highest)) continue;
    bad_input("{} holds {} for \"{}\", and no range covers that; leave the sample out{}", sample,
              std::isnan(found.lowest) ? "NaN" : "infinity", inputs.at(i).name,
              found.lowest == -kInfinity ? " or, in a mask, use -10000" : "");
  }
}

// One input may well be constant, as a mask or a first state is, but not all of them, nor the pictures or sounds.
void refuse_constant(const Samples& samples, const InputSpecs& inputs) {
  InputSpecs constant;
  InputSpecs recordings;
  size_t recording_count = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_recording = samples.content(i) != Content::other;
    recording_count += is_recording ? 1 : 0;
    if (!samples.is_constant(i)) continue;
    constant.push_back(inputs[i]);
    if (is_recording) recordings.push_back(inputs[i]);
  }
  const InputSpecs& at_fault = recording_count > 0 ? recordings : constant;
  if (at_fault.empty() || at_fault.size() < (recording_count > 0 ? recording_count : inputs.size())) return;
  bad_input("the calibration data for {} is constant ({}), so it shows no ranges; give 100 or so real inputs",
            names_text(at_fault), samples.name(0));
}

}  // namespace

SampleSet calibration_set(const std::shared_ptr<const Samples>& samples, const InputSpecs& inputs) {
  const auto at = [samples, inputs](size_t index) {
    Tensors tensors = samples->at(index);
    refuse_non_finite(tensors, inputs, samples->name(index));
    return tensors;
  };
  return {samples->size(), at, samples->notes(), [samples, inputs] { refuse_constant(*samples, inputs); }};
}

RangeStore range_file(const Path& path) {
  return {.name = path.string(),
          .load = [path] { return std::filesystem::exists(path) ? std::optional(read_npz(path)) : std::nullopt; },
          .save = [path](const NamedTensors& entries) { write_npz(path, entries); }};
}

}  // namespace opfit

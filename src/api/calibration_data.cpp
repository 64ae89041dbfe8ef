#include "api/calibration_data.h"

#include <algorithm>

#include "data/samples.h"

namespace opfit {

// Arrays may suit the model as it will be, or as it was. The first reading wins.
CalibrationData calibration_data(const Conversion& conversion, QuantizationReport& report) {
  const CalibrationOptions& options = conversion.options.calibration;
  CalibrationData data{.cache = options.cache};
  if (options.sources.empty()) {
    if (options.blind || !options.cache.empty()) return data;
    bad_input("quantizing to {} needs sample inputs: add --calibrate with a folder of 100 or so photos, WAVs or arrays",
              conversion.quantize_mode);
  }

  std::shared_ptr<Samples> samples;
  const Strings& steps = conversion.options.verify.data.prepare;
  std::optional<Bridge> bridge;
  try {
    samples = std::make_shared<Samples>(input_specs(conversion), options.sources, steps);
  } catch (const BadInput&) {
    const std::vector<PortChange>& inputs = conversion.bridge.inputs;
    if (std::none_of(inputs.begin(), inputs.end(), [](const PortChange& input) { return input.perm; })) throw;
    samples = std::make_shared<Samples>(conversion.source_inputs, options.sources, steps);
    bridge = conversion.bridge;
    for (PortChange& input : bridge->inputs) input.preprocessing = {};
  }
  data.count = std::min<size_t>(samples->size(), std::max(options.samples, 1));
  data.sample = [samples, bridge, count = data.count](size_t index) {
    const Tensors tensors = samples->at(index * samples->size() / count);
    return bridge ? bridge->to_changed_inputs(tensors) : tensors;
  };
  if (options.progress) {
    data.progress = [&options](std::string_view stage, size_t done, size_t total) {
      options.progress(std::string(stage), done, total);
    };
  }
  report.samples = static_cast<int64_t>(data.count);
  report.data = samples->notes();
  return data;
}

}  // namespace opfit

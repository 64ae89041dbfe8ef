#include "api/calibration_data.h"

#include <algorithm>
#include <cmath>

#include "data/extremes.h"
#include "data/samples.h"
#include "engine/engine.h"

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

// One array for an input with a dynamic first size may be one sample, or a batch of them.
class Batch {
 public:
  Batch(const Graph& graph, Tensors inputs) : graph_(graph), inputs_(std::move(inputs)) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (has_rows(i)) size_ = std::max(size_, inputs_[i].shape()[0]);
    }
  }

  size_t size() const { return size_; }

  Tensors rows(int64_t first, int64_t count) const {
    Tensors part = inputs_;
    for (size_t i = 0; i < part.size(); ++i) {
      if (has_rows(i) && part[i].shape()[0] == size_) part[i] = rows_of(part[i], first, count);
    }
    return part;
  }

  // Whether the last of a few rows, and the first, give alone what they give together. The steps of a sequence and the
  // points of a cloud do not.
  bool has_independent_rows() const try {
    constexpr int64_t kRowsTried = 3;
    const int64_t count = std::min(size_, kRowsTried);
    if (count < 2) return false;
    const Engine engine(graph_);
    const Tensors together = engine.run(rows(0, count));
    for (const int64_t row : {int64_t{0}, count - 1}) {
      const Tensors alone = engine.run(rows(row, 1));
      for (size_t i = 0; i < alone.size(); ++i) {
        if (together[i].rank() == 0 || together[i].shape()[0] != count) return false;
        if (!are_close(rows_of(together[i], row, 1), alone[i])) return false;
      }
    }
    return true;
  } catch (const Refusal&) {
    return false;
  } catch (const BadInput&) {
    return false;
  }

 private:
  bool has_rows(size_t input) const {
    const Type& type = graph_.inputs().at(input).value.type();
    return type.ranked && type.rank() > 0 && !type.dim(0).is_known();
  }

  static Tensor rows_of(const Tensor& tensor, int64_t first, int64_t count) {
    Ints shape = tensor.shape();
    const Ints strides = strides_of(shape);
    shape[0] = count;
    return tensor.strided(shape, strides, first * strides[0]);
  }

  static bool are_close(const Tensor& a, const Tensor& b) {
    constexpr float kRounding = 1e-4F;
    if (a.shape() != b.shape()) return false;
    const Floats left = a.floats();
    float largest = 0;
    for (const float value : left) largest = std::max(largest, std::abs(value));
    return std::ranges::equal(left, b.floats(),
                              [&](float x, float y) { return std::abs(x - y) <= kRounding * largest; });
  }

  const Graph& graph_;
  Tensors inputs_;
  int64_t size_ = 1;
};

}  // namespace

CalibrationData calibration_data(const Conversion& conversion, QuantizationReport& report) {
  const CalibrationOptions& options = conversion.options.calibration;
  const Strings& steps = conversion.options.verify.data.prepare;
  CalibrationData data{.cache = options.cache, .preparation = join(steps, ","), .note = [&report](std::string text) {
                         report.data.push_back(std::move(text));
                       }};
  if (options.sources.empty()) {
    if (options.blind || !options.cache.empty()) return data;
    bad_input("quantizing to {} needs sample inputs: add --calibrate with a folder of 100 or so photos, WAVs or arrays",
              conversion.quantize_mode);
  }

  // Arrays may suit the model as it will be, or as it was. The first reading wins.
  InputSpecs inputs = input_specs(conversion);
  std::shared_ptr<Samples> samples;
  std::optional<IoMap> io_map;
  try {
    samples = std::make_shared<Samples>(inputs, options.sources, steps);
  } catch (const BadInput&) {
    if (std::ranges::none_of(conversion.io_map.inputs, [](const PortChange& input) { return input.perm.has_value(); }))
      throw;
    inputs = conversion.source_inputs;
    samples = std::make_shared<Samples>(inputs, options.sources, steps);
    io_map = conversion.io_map;
    for (PortChange& input : io_map->inputs) input.preprocessing = {};
  }
  std::function<Tensors(size_t)> sample = [samples, inputs, io_map](size_t index) {
    const Tensors tensors = samples->at(index);
    refuse_non_finite(tensors, inputs, samples->name(index));
    return io_map ? io_map->to_changed_inputs(tensors) : tensors;
  };
  const Batch batch(conversion.model.graph, sample(0));
  refuse_constant(*samples, inputs);

  size_t available = samples->size();
  if (available == 1 && batch.has_independent_rows()) {
    available = batch.size();
    sample = [batch](size_t index) { return batch.rows(static_cast<int64_t>(index), 1); };
  }
  data.count = std::min<size_t>(available, std::max(options.samples, 1));
  data.sample = [sample, available, count = data.count](size_t index) { return sample(index * available / count); };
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

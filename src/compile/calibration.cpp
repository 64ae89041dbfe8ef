#include "compile/calibration.h"

#include <algorithm>
#include <cmath>

#include "compile/ports.h"
#include "engine/engine.h"

namespace opfit {
namespace {

// One array for an input with a dynamic first size may be one sample, or a batch of them. Verification reads the
// rows after the graph is gone, so this keeps no reference to it.
class Batch {
 public:
  Batch(const Graph& graph, Tensors inputs) : inputs_(std::move(inputs)) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Type& type = graph.inputs().at(i).value.type();
      has_rows_.push_back(type.ranked && type.rank() > 0 && !type.dim(0).is_known());
      if (has_rows_[i]) size_ = std::max(size_, inputs_[i].shape()[0]);
    }
  }

  size_t size() const { return size_; }

  Tensors rows(int64_t first, int64_t count) const {
    Tensors part = inputs_;
    for (size_t i = 0; i < part.size(); ++i) {
      if (has_rows_[i] && part[i].shape()[0] == size_) part[i] = rows_of(part[i], first, count);
    }
    return part;
  }

  // Whether the last of a few rows, and the first, give alone what they give together. The steps of a sequence and the
  // points of a cloud do not.
  bool has_independent_rows(const Graph& graph) const try {
    constexpr int64_t kRowsTried = 3;
    const int64_t count = std::min(size_, kRowsTried);
    if (count < 2) return false;
    const Engine engine(graph);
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

  Tensors inputs_;
  std::vector<bool> has_rows_;
  int64_t size_ = 1;
};

// Arrays may be in the layout of the edited inputs, or in that of the source's. The former is tried first.
SampleSet samples_for(const Graph& graph, IoMap io_map, const InputSpecs& imported_inputs,
                      const Calibration& calibration) {
  try {
    return calibration.samples(input_specs(graph, io_map));
  } catch (const BadInput&) {
    if (std::ranges::none_of(io_map.inputs, [](const PortChange& input) { return input.perm.has_value(); })) throw;
  }
  SampleSet samples = calibration.samples(imported_inputs);
  for (PortChange& input : io_map.inputs) input.preprocessing = {};
  samples.at = [at = samples.at, io_map](size_t index) { return io_map.to_changed_inputs(at(index)); };
  return samples;
}

}  // namespace

CalibrationData calibration_data(const Graph& graph, const IoMap& io_map, const InputSpecs& imported_inputs,
                                 const CompileOptions& options, Strings& notes) {
  const Calibration& calibration = options.calibration;
  CalibrationData data{.cache = calibration.cache,
                       .preparation = calibration.preparation,
                       .note = [&notes](std::string text) { notes.push_back(std::move(text)); }};
  if (!calibration.samples) {
    if (calibration.guess_ranges || calibration.cache) return data;
    bad_input("quantizing to {} needs sample inputs: add --calibrate with a folder of 100 or so photos, WAVs or arrays",
              options.quantize);
  }

  std::optional<SampleSet> text;
  if (calibration.text_samples) text = calibration.text_samples(graph, is_calibrated(options.quantize));
  SampleSet samples = text ? *std::move(text) : samples_for(graph, io_map, imported_inputs, calibration);
  const Batch batch(graph, samples.at(0));
  if (samples.check) samples.check();
  if (samples.size == 1 && batch.has_independent_rows(graph)) {
    samples.size = batch.size();
    samples.at = [batch](size_t index) { return batch.rows(static_cast<int64_t>(index), 1); };
  }
  data.count = std::min<size_t>(samples.size, std::max(calibration.max_samples, 1));
  data.sample = [at = samples.at, size = samples.size, count = data.count](size_t index) {
    return at(index * size / count);
  };
  data.progress = calibration.progress;
  notes = samples.notes;
  return data;
}

}  // namespace opfit

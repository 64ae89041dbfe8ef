#pragma once

#include "compile/blocker.h"
#include "compile/options.h"
#include "legalize/legalize.h"
#include "opfit/quantize.h"
#include "quantize/calibration_samples.h"
#include "quantize/quantizer.h"
#include "target/profile.h"

// The steps that change a model's precision.
namespace opfit {

// The precision in which this mode makes a result differ from the model on purpose; nothing if it should not differ.
std::optional<Precision> lossy_precision(const Model& as_read, QuantizeMode mode);

void convert_to_float32(Model& imported);  // QuantizeMode::none

// What quantizing reads besides the model.
struct QuantizeInputs {
  const Profile& target;
  const CompileOptions& options;
  const LegalizeOptions& legalizing;
  const Blocker& blocker;
  const IoMap& io_map;
  const InputSpecs& imported_inputs;  // before the edits; samples may be in this layout too
};

struct SplitOutput {
  size_t index;  // before any output was split
  int axis;
  size_t parts;
};

// A weight-only mode without calibration data fills in only the last two.
struct Quantized {
  std::optional<QuantizationReport> report;
  CalibrationSamples samples;
  std::vector<AppliedRewrite> rewrites;  // that were applied before calibration
  std::vector<SplitOutput> split_outputs;
  int64_t weight_bytes = 0;  // of the integers that a weight-only mode made
  Strings warnings;
};

// Quantizes an imported model in the calibrated and the weight-only modes, and does nothing in the others.
Quantized quantize(Model& model, const QuantizeInputs& inputs);

IoMap with_split_outputs(IoMap io_map, const std::vector<SplitOutput>& outputs);

// Values of very different ranges meet in one tensor, on a target that has neither float nor a CPU to join them on.
class RangeClash : public Refusal {
 public:
  RangeClash(const std::string& message, FloatJoins found) : Refusal(message), joins(std::move(found)) {}
  FloatJoins joins;
};

}  // namespace opfit

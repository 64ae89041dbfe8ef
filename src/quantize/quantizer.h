#pragma once

#include "graph/coverage.h"
#include "graph/model.h"
#include "quantize/calibration_data.h"
#include "support/platform/file.h"

namespace opfit {

// The precision at which a layer computes.
enum class Width : uint8_t { int8, int16, float32 };
std::string to_string(Width width);

struct Scheme {
  Coverage coverage = Coverage::all;
  Width width = Width::int8;
  DType byte_dtype = DType::int8;  // of 8-bit activations
  bool per_channel_conv = true;
  bool per_channel_dense = true;
  bool int16_allowed = true;
  bool float_allowed = true;      // false on a target that runs integers only
  bool has_any_function = false;  // the target has integer kernels for every float function and norm
  bool split_outputs = false;     // an output whose parts cannot share a scale becomes one output for each
  bool refine = true;             // false: plain least-error ranges, with no equalization or bias correction
  bool integer_inputs = false;    // each input gets one encoding, however many its readers need
  bool widens_decoding = false;   // the sums and joins that end in a detector's output have 16 bits
  std::function<bool(const Node&)> keep_float;
  std::function<bool(const Node&)> lacks_int16;  // whether 16 bits would take a layer off the target; may be unset

  std::vector<Width> wider_widths() const;  // the widths that a layer can be promoted to, narrowest first
};

// An output whose parts cannot share a scale.
struct JoinedOutput {
  std::string name;
  int fewest_levels = 0;  // the fewest levels that any part would get under a shared scale
  int axis = 0;
  Ints runs;  // the lengths along that axis of the outputs that it can be split into; none if it cannot
};

// The places where values of very different ranges are joined in float, because no one scale suits them all.
struct FloatJoins {
  std::vector<JoinedOutput> outputs;
  std::vector<Source> origins;  // the layers in which they first meet
  std::vector<Source> readers;  // layers that take them apart again; splitting outputs would not spare these
};

struct LayerNoise {
  const Node* node;
  double signal_to_noise;  // in dB, at the outputs, with this layer alone quantized
};

// Calibrates a simplified, channels-last float graph once, and then makes any number of quantized versions of it.
class Quantizer {
 public:
  Quantizer(Graph graph, Scheme scheme, CalibrationData data);
  Quantizer(const Quantizer&) = delete;
  Quantizer& operator=(const Quantizer&) = delete;
  ~Quantizer();

  // Returns the graph in QDQ form (float ops between Dequantize and Quantize), with float inputs and outputs. `lifted`
  // promotes layers to a wider type; its keys are the nodes that LayerNoise names.
  using Lifted = std::unordered_map<const Node*, Width>;
  Graph quantized(const Lifted& lifted = {}) const;
  Lifted all_in_float() const;
  Width narrowest_width(const Lifted& lifted) const;  // of its layers: float32 if none computes on integers

  const FloatJoins& float_joins() const;
  // split_outputs() replaces each of these outputs with NAME_0, NAME_1 and so on. Measure the noise first.
  const std::vector<JoinedOutput>& outputs_to_split() const;
  void split_outputs(Graph& quantized) const;

  // These run calibration samples, and return an empty list if there are none.
  std::vector<double> signal_to_noise(const Graph& quantized) const;  // in dB, for each output
  // The layers that add the most noise, worst first. All are ranked by an estimate, and the first `measured` are then
  // measured by running them. With `with_rest`, the others follow with their estimates.
  std::vector<LayerNoise> costliest_layers(size_t measured, bool with_rest = false) const;

  const Strings& notes() const;     // what was done
  const Strings& warnings() const;  // likely mistakes, and what costs accuracy

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace opfit

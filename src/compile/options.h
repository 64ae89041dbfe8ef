#pragma once

#include <set>

#include "compile/layout.h"
#include "data/input.h"
#include "graph/graph.h"
#include "passes/io_map.h"
#include "quantize/calibration_data.h"

// What compile() is asked to do. Nothing here is the text of a flag, and whatever needs a file is a callback.
namespace opfit {

struct FrozenInput {
  std::string input;
  Tensor value;  // one number fills the input's shape
};

struct InputDType {
  std::string input;
  DType dtype = DType::unknown;
};

struct QuantizedInput {
  std::string input;
  Encoding encoding;
};

// A mean or a scale: one number, or one for each channel.
struct ChannelNumbers {
  std::string input;  // empty: every image input that has that many channels
  Floats numbers;
};

struct PortLayout {
  std::string port;  // an input or an output
  Layout from;
  std::optional<Layout> to;  // unset: `from` only tells where the batch and the channels are
};

// How the result holds the caches that grow with each call, such as a decoder's keys and values.
enum class CacheForm : uint8_t {
  keep,      // as the source does, where the format can
  ports,     // as inputs and outputs
  stateful,  // inside the runtime
  fixed,     // as inputs and outputs of one fixed shape, with an entry point for decoding and one for prefill
};

struct KvCache {
  CacheForm form = CacheForm::keep;
  int64_t length = 0;   // of a fixed cache, in tokens
  int64_t prefill = 0;  // how many tokens its prefill entry point takes; 0 chooses
};

// Multiplies an output by one number for each position along an axis, as when boxes in pixels become fractions.
struct OutputFactors {
  size_t output = 0;
  int axis = 0;
  Floats factors;
};

// Changes to a model's inputs and outputs. An empty name stands for the only input.
struct Edits {
  // These apply to the model as read.
  std::string entry_point;  // by name; it becomes the model
  Strings start_at;         // tensors or layers, as for cut()
  Strings stop_at;
  std::vector<FixedShape> shapes;
  int batch = 0;  // of every input; 0 leaves it
  std::vector<FrozenInput> frozen;
  std::vector<InputDType> dtypes;  // of a cut's inputs, where the file does not tell

  // These apply to the imported model.
  bool reverse_channels = false;
  std::vector<ChannelNumbers> means;
  std::vector<ChannelNumbers> scales;
  std::vector<OutputFactors> output_factors;
  std::vector<PortLayout> layouts;
  bool channels_last = false;
  std::vector<QuantizedInput> quantized_inputs;
  DType io_dtype = DType::unknown;  // unknown: what the target prefers, or else as it is
  // For a tail: what became of the head's outputs. The inputs change in the same way, so that they take those outputs.
  std::vector<PortChange> head_outputs;
  KvCache kv_cache;

  bool are_ports_settled = false;  // a loader needs them as these edits leave them, so advice must not change them

  bool fixes_sizes() const { return !shapes.empty() || batch != 0; }
};

enum class QuantizeMode : uint8_t {
  keep,          // the source's precision
  int8,          // weights and activations, with calibrated ranges
  int16,         // the same, with 16-bit activations
  int4,          // 4-bit weights, in blocks that each have a scale
  dynamic,       // int8 weights; the runtime quantizes activations as it goes
  int8_weights,  // int8 weights; activations stay float
  fp16,          // float16 weights
  none,          // a quantized or float16 model becomes float32
};

std::string to_string(QuantizeMode mode);
inline bool is_calibrated(QuantizeMode mode) { return mode == QuantizeMode::int8 || mode == QuantizeMode::int16; }
inline bool is_weight_only(QuantizeMode mode) {
  return mode == QuantizeMode::int4 || mode == QuantizeMode::dynamic || mode == QuantizeMode::int8_weights;
}

// For the calibrated modes, and optionally for int4. The ranges come from `samples`, from `cache` or, with
// `guess_ranges`, from nowhere.
struct Calibration {
  // Gives samples for these inputs, or throws BadInput if the data does not suit them. It is a callback because the
  // inputs are known only after the edits.
  std::function<SampleSet(const InputSpecs& inputs)> samples;
  // Set if the data may be text. Gives samples for the graph, which is float32, or nothing if it takes no tokens. A
  // decoder's samples are whole windows from an empty cache; with `fills_caches`, half continue from a real cache.
  std::function<std::optional<SampleSet>(const Graph& graph, bool fills_caches)> text_samples;
  int max_samples = 300;    // spread evenly over the data
  std::string preparation;  // how the samples were prepared, which the cache records
  std::optional<RangeStore> cache;
  bool guess_ranges = false;  // the result has the right form and wrong numbers, which is enough for `check`

  Strings keep_float;          // patterns for LayerPatterns
  bool split_outputs = false;  // an output whose parts cannot share a scale becomes one output for each part
  bool refine = true;          // equalize channels and correct biases

  // If set, layers are lifted to 16 bits or float until `score` is at most this far below the float model's.
  std::optional<double> max_drop;
  std::function<double(const Model& lowered)> score;  // higher is better

  std::function<void(std::string_view stage, size_t done, size_t total)> progress;
};

// Options that were off, and that might have changed a compilation.
struct MissedOptions {
  bool approximate = false;
  bool split_outputs = false;
  bool channels_last = false;
};

struct CompileOptions {
  std::string model_name = "the model";  // for messages
  Edits edits;
  QuantizeMode quantize = QuantizeMode::keep;
  Calibration calibration;
  int opset = 0;             // 0: the target's, or else the exporter chooses
  bool approximate = false;  // allow rewrites that change the numbers by more than rounding
  Strings avoid;             // ops of either format, layers or modules, which count as unsupported

  // The user chose the target. Otherwise it is the plain profile of a format, and layers that it does not list may
  // stay.
  bool is_target_chosen = false;
  bool has_tail = false;            // what `stop_at` cuts off becomes a second model: see tail_options()
  std::set<int> layers_to_keep;     // by index; they stay as read if the result has the source's format
  bool judge_as_quantized = false;  // legalize a float model as if it were going to be quantized
  bool keep_core_model = false;     // fill in Compiled::core_model
  MissedOptions* missed = nullptr;  // if set, it is filled in, as far as the compilation gets

  std::optional<int64_t> memory_limit;  // bytes of RAM; compile() ignores it, and require_fit() holds the result to it

  // Whether every layer must be legal for the target.
  bool must_fit() const { return is_target_chosen || !avoid.empty(); }
  // Whether they ask for more than a cut, fixed sizes or frozen inputs.
  bool asks_for_new_layers() const;
};

}  // namespace opfit

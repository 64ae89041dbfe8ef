#pragma once

#include "opfit/compare.h"
#include "opfit/compilation.h"
#include "opfit/costs.h"
#include "opfit/quantize.h"

namespace opfit {

// Changes to a model's interface. In "NAME=...", the name may be left out for a model with one input.
struct EditOptions {
  std::string signature;              // the entry point to convert, in place of the main one
  std::vector<std::string> start_at;  // tensors or layers
  std::vector<std::string> stop_at;
  std::vector<std::string> shapes;  // "NAME=1,3,224,224"; ? or -1 stays dynamic
  int batch = 0;                    // the batch size of every input; 0 leaves it
  std::vector<std::string> frozen;  // "NAME=1,2": the input becomes this constant
  std::vector<std::string> types;   // "NAME=int32": the type of a cut's input, where the file does not tell

  // new input -> reverse the channels -> subtract the mean -> divide by the scale -> the model as it was
  std::vector<std::string> means;  // "NAME=1,2,3"; without a name, for every image input
  std::vector<std::string> scales;
  bool reverse_channels = false;     // of every input with three
  std::vector<std::string> layouts;  // "NAME=nchw" tells where the channels are; "NAME=nchw->nhwc" also moves them
  bool channels_last = false;
  std::string io_type;  // "int8", "uint8", "int16" or "float32"; empty leaves it
  // "NAME=uint8,0.5,128": a float input becomes integers of this type, scale and zero point.
  std::vector<std::string> quantized_inputs;
  std::string loader;  // "ultralytics": gives the ports and the metadata the form that this software expects

  std::string kv_cache;  // "ports", "stateful", or a fixed length such as "256"; empty leaves the caches as they are
  int prefill = 0;       // with a fixed length: how many tokens the prefill entry point takes; 0 chooses
};

struct ConvertOptions {
  std::string model;
  std::string output;         // its extension chooses the format
  std::string format;         // the id of a format, which then holds whatever the extension
  std::string target;         // a built-in profile or a YAML file; empty: the format's plain one
  bool make_folders = false;  // those of `output` that are missing
  EditOptions edit;
  // "int8", "int16", "int4", "dynamic", "int8-weights", "fp16" or "none"; empty: int8 if there is calibration data
  std::string quantize;
  CalibrationOptions calibration;
  bool approximate = false;
  std::vector<std::string> avoid;  // ops, of either format, or layers: they count as unsupported
  std::string tail;                // a second file, which takes this one's outputs and gives the source's
  int opset = 0;                   // for ONNX; 0 chooses one
  std::string chip;                // what the target's compiler builds for; empty: as its profile says
  std::string device_file;         // where to write what that compiler makes
  bool no_compile = false;         // leaves that compiler out, even where it is installed
  bool no_verify = false;
  bool force = false;  // write a result that fails verification
  VerifyOptions verify;
  std::string memory_limit;  // the target's RAM, such as "256k"; a model that needs more is refused
};

// Which of the written file's layers run on the target, and at what cost.
struct TargetFit {
  std::string target;
  int64_t layers = 0;
  int64_t layers_on_cpu = 0;
  std::vector<LayerProblem> causes;
  std::vector<int> on_cpu;  // the source's layers, by index
  Costs costs;
};

struct RewrittenLayer {
  int index = -1;  // in the source
  std::string rewrite;
};

struct ConvertResult {
  ModelInfo source;
  ModelInfo result;
  std::vector<NameCount> rewrites;
  std::vector<RewrittenLayer> rewritten;
  std::optional<TargetFit> fit;
  std::optional<QuantizationReport> quantization;
  std::optional<Comparison> verification;  // none if it was not asked for, or if nothing can run the model
  std::optional<Comparison> loss;          // against the source, after a change of precision
  std::optional<Compilation> compilation;  // by the target's compiler, if it has one and that is installed
  std::optional<Comparison> simulation;    // the source against that compiler's simulator, if it has one
  std::vector<std::string> command;        // where that loss is too large: the words of a conversion that is verified
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  std::vector<std::string> files;  // what was written: nothing, if verification failed without `force`

  bool matches() const { return verification && verification->conclusive && !failed(); }
  bool verified() const { return matches() && verification->import_checked; }
  bool failed() const { return (verification && !verification->match) || failed_on_target(); }
  bool failed_on_target() const {
    return (compilation && !compilation->failure.empty()) || (simulation && !simulation->match);
  }
};

// Throws an Error that names every layer which cannot be converted. A failed verification is a result, not an error.
ConvertResult convert(const ConvertOptions& options);

}  // namespace opfit

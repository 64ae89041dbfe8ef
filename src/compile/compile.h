#pragma once

#include "compile/options.h"
#include "legalize/legalize.h"
#include "opfit/quantize.h"
#include "quantize/calibration_samples.h"
#include "target/profile.h"

namespace opfit {

// The model that a result must agree with: the source, with the same cut, sizes and frozen inputs.
struct Reference {
  std::optional<Model> edited;      // unset where the source's file will do
  std::vector<FixedShape> shapes;   // to give its inputs
  std::vector<FrozenInput> frozen;  // by the inputs' own names, in their types and shapes
};

struct PortSpec {
  std::string name;
  Type type;
};

// The ports of a model as read, and its number of layers.
struct Outline {
  std::vector<PortSpec> inputs;
  std::vector<PortSpec> outputs;
  size_t layer_count = 0;
};

Outline outline_of(const Graph& graph);

struct Compiled {
  Model model;  // in the ops of the target's format, ready for its exporter
  Outline source;
  Reference reference;
  IoMap io_map;                // from the reference's ports to those of `model`
  InputSpecs imported_inputs;  // the reference's inputs, with the types that importing gave them
  Legalized legalized;         // the rewrites that were applied, and the layers that remain illegal
  QuantizeMode quantize = QuantizeMode::keep;
  std::optional<Precision> lossy;  // set if the numbers were changed on purpose
  // Where quantization was added or removed, the model just before lowering. Its file must compute the same.
  std::optional<Model> core_model;
  std::optional<QuantizationReport> quantization;  // these two: of the calibrated modes
  CalibrationSamples calibration_samples;
  Strings warnings;
  // Unless this is `keep`, the ports differ from the reference's in ways that `io_map` cannot describe.
  CacheForm cache_form = CacheForm::keep;
};

// Turns a model as read into one that the target's format can hold, with as many layers legal for the target as
// rewrites can make so. Opens no file, starts no process and prints nothing.
// BadInput if the options do not suit the model, and Blocked for layers that the format cannot hold. Layers that only
// the target rejects are no error: see partition_of().
Compiled compile(Model model, const Profile& target, const CompileOptions& options);

// Calls compile(). If the source already has the target's format and the result leaves layers on the CPU, tries again
// with some or all layers kept as read, and returns whichever leaves the fewest there.
// Refuses a float model for a target that runs only integers, unless the options quantize it.
Compiled compile_best(Model model, const Profile& target, const CompileOptions& options);

bool is_float_model(const Model& as_read);  // none of its layers computes on quantized values

// Only the first step of compile(): the cut, fixed sizes and frozen inputs. The layers stay as read.
Compiled cut_only(Model model, const Edits& edits);

// For compiling the rest of `head`'s source, after its cut, so that the two results run one after the other.
CompileOptions tail_options(const Compiled& head, const CompileOptions& head_options);

// A copy to compile, where the source is needed again. Unlike Model::clone it has Sources of its own, which importing
// writes to. It shares the weights.
Model copy_to_compile(const Model& as_read);

}  // namespace opfit

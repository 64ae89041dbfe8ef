#pragma once

#include <set>

#include "legalize/legalize.h"
#include "opfit/convert.h"
#include "passes/io_map.h"
#include "quantize/calibration_samples.h"
#include "support/platform/process.h"
#include "target/placement.h"
#include "verify/model_under_test.h"

namespace opfit {

// A model on its way through `convert`. The functions below are the steps, in their order.
struct Conversion {
  explicit Conversion(const ConvertOptions& given);  // checks the options and reads the model

  const ConvertOptions& options;
  const Profile target;
  const Format& format;  // of the result
  const Path output;
  std::string quantize_mode;
  Model model;
  size_t layer_count = 0;
  std::set<int> kept_layers;  // by index: they are left as read, since no other form suits the target better
  LegalizeOptions legalizing;
  Legalized legalized;
  ConvertResult result;

  // What verification holds the result against: the source, or a copy of it with the same cut.
  std::optional<Model> edited_source;
  std::vector<FixedShape> fixed_shapes;
  InputSpecs source_inputs;  // before the interface was edited
  IoMap io_map;
  // Set by a step that changes the numbers on purpose. The file must then agree with the engine's run of
  // `changed_graph`, or of the file itself without one, and its loss against the source is judged apart.
  std::optional<Precision> lossy;
  std::optional<Model> changed_graph;
  CalibrationSamples calibration;

  void block_on(const Problems& problems) const;
};

Profile target_of(const ConvertOptions& options);
std::string quantize_mode_of(const Conversion& conversion);
VerifyOptions verify_options(const ConvertOptions& options);
// Whether the options ask for more than a cut, fixed sizes or frozen inputs.
bool asks_for_new_layers(const ConvertOptions& options);
bool fixes_sizes(const EditOptions& edit);
DType io_dtype_of(const Conversion& conversion);  // unknown: the ports stay as they are
void aim_at_target(Conversion& conversion);

// All the steps up to the writing. It may start again with a new Conversion, where that leaves less on the CPU.
void transform(std::unique_ptr<Conversion>& conversion);
void run_steps(Conversion& conversion);

void cut_and_fix_shapes(Conversion& conversion);  // on the model as read
// A cut that asks for nothing else changes nothing else, so that even quantized layers round as they did.
bool is_written_as_read(Conversion& conversion);
void import_ops(Conversion& conversion);
void mark_avoided_layers(Conversion& conversion);
void change_precision(Conversion& conversion);
void edit_interface(Conversion& conversion);
void quantize(Conversion& conversion);
void set_io_type(const Conversion& conversion, Model& model);
void record_encodings(Conversion& conversion);  // of the ports, for the I/O map: after the last change to them
void legalize(Conversion& conversion);
void place_result(Conversion& conversion);  // refuses what the target would not run
void verify(Conversion& conversion, const Path& written);
// For a conversion that lost too much: the nearest one that is verified, found by trying. Empty if there is none.
Strings command_that_keeps_accuracy(const Conversion& ruined);

// Writes, reads back and verifies, but leaves the files staged.
void write_and_verify(Conversion& conversion, StagedFiles& files);
void write_tail(Conversion& head, StagedFiles& files);

bool is_float_model(const Model& as_read);  // none of its layers computes on quantized values
bool has_float_layers(const Graph& graph);  // that both read and give floats
std::vector<RewrittenLayer> rewritten_layers(const Conversion& conversion);
std::vector<NameCount> rewrites_of(const Conversion& conversion);
InputSpecs input_specs(const Conversion& conversion);

// The place of the input that an option names, by its own name or by the one that started the cut.
size_t input_named(const Conversion& conversion, const std::string& name);

}  // namespace opfit

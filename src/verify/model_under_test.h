#pragma once

#include "data/input.h"
#include "data/npy.h"
#include "graph/model.h"
#include "passes/io_map.h"
#include "support/platform/file.h"

namespace opfit {

struct OutputSpec {
  std::string name;
  Type type;
  bool is_ranked = false;     // it depends on a selection by score, so rows whose scores tie may swap places
  Quantization quantization;  // also where the format keeps it in a node, and not in the type
  bool has_scores = false;    // some of it comes from a softmax or a sigmoid, with no weights after that
  bool is_choice = false;     // it comes from an ArgMax, or from a comparison
  bool reads_inputs = true;   // it depends on the inputs' values, not only on their sizes
};

// What running and comparing need to know of a model file.
struct ModelUnderTest {
  Path path;
  InputSpecs inputs;  // these two as the file has them
  std::vector<OutputSpec> outputs;
  Precision precision = Precision::full;
  bool has_real_numbers = false;
  Strings entry_points;    // the names of the file's further entry points; empty for one that nothing can call
  size_t entry_point = 0;  // 0 for the main one, else one more than its index in `entry_points`
  Model imported;          // layers that cannot be imported stay as read
  // These three are for a format that is only read. No edited copy of its file can be written, so edits stay in memory.
  std::shared_ptr<const Model> read_only;  // as read and edited; null for other formats
  bool is_edited = false;
  NamedTensors frozen;  // the inputs that the edits made constants

  Dialect format() const { return imported.origin; }
  bool has_hidden_state() const { return imported.graph.inputs().size() > inputs.size(); }
  // The types of its inputs after the first `count`.
  Types inputs_after(size_t count) const;
};

// Reads and imports a model, with `shapes` fixed. Loads it on no runtime.
ModelUnderTest load_for_test(const Path& path, const std::vector<FixedShape>& shapes = {}, size_t entry_point = 0);
// The same for the file at `path` with edits, if its format is only read.
ModelUnderTest edited_for_test(const Path& path, Model edited, NamedTensors frozen);

}  // namespace opfit

#pragma once

#include "graph/model.h"
#include "support/platform/file.h"

// All that the rest of opfit knows of a file format. Members that have a default are optional.
namespace opfit {

struct ForeignModel;  // formats/common/foreign_model.h
struct LowerOptions;  // formats/common/lower.h
struct LoweringPattern;
struct MemoryPlanner;    // formats/common/memory_planner.h
struct MetadataSupport;  // formats/common/metadata_support.h
struct OpSchema;         // formats/common/op_schema.h
struct ProbeSupport;     // formats/common/probe_support.h

struct ImportOptions {
  // The result will have the source's format. A node may then stay as it was read, if it cannot be imported or if only
  // that format has its like (a custom op, state that the file holds).
  bool same_format = false;
  std::function<bool(const Node&)> may_stay;     // limits which nodes may; unset: all
  std::function<bool(const Node&)> should_stay;  // those among them that stay even if they can be imported
  bool exposes_state = false;                    // state becomes ports even with `same_format`
};

// How well a file's first bytes match a format.
enum class Match : uint8_t {
  none,
  plausible,  // it starts as such files do, but other files may too
  certain,    // it has the format's magic number
};

// Reads a format, and turns its ops into core ops.
struct Importer {
  // May throw BadInput, with advice, for a file that belongs to the format but is no model, such as its weights.
  Match (*recognize)(const MappedFile& file);
  // Makes one node for each of the file's. BadInput for a damaged file.
  Model (*read)(const MappedFile& file);
  // Turns the file's nodes into core ones. Returns the layers where it failed, but not those that only depend on them.
  Problems (*import_ops)(Model& model, const ImportOptions& options);
  Strings (*imported_ops)();  // the names of the ops that `import_ops` knows

  // The other files that `model` was read from, relative to the folder that holds `path`.
  std::vector<Path> (*weight_files)(const Path& path, const Model& model) = [](const Path&, const Model&) {
    return std::vector<Path>();
  };
  // Adds the ports that callers need and the file leaves out, such as the coordinates of a sparse network.
  void (*complete_interface)(Model& model) = [](Model&) {};

  // Inputs with a default value are read as constants. Before importing, this puts each default that `stays` accepts
  // behind a node that hides its value from the passes. The others become plain constants; returns their names.
  Strings (*hide_defaults)(Graph& graph, const std::function<bool(Value)>& stays) =
      [](Graph&, const std::function<bool(Value)>&) { return Strings(); };
  bool (*hides_default)(const Node& node) = [](const Node&) { return false; };  // whether it is such a node
  void (*reveal_defaults)(Graph& graph) = [](Graph&) {};                        // takes those nodes out again

  // Whether a runtime can call an entry point by its name, and what it then calls a port; empty if it leaves that out.
  bool (*has_signature)(const Graph& entry_point) = [](const Graph&) { return false; };
  std::string (*name_in_signature)(const Port& port) = [](const Port&) { return std::string(); };

  // Whether a node, as read, rounds activations although the types of its outputs do not show it.
  bool (*quantizes_activations)(const Node& node) = [](const Node&) { return false; };
  // Whether a node, as read, has weights of less than a byte each, which importing would unpack.
  bool (*has_packed_weights)(const Node& node) = [](const Node&) { return false; };
  // Whether a node, as read, is a whole block such as attention, which its runtime runs faster than the parts.
  bool (*is_fused)(const Node& node) = [](const Node&) { return false; };

  // `reduce` uses these three to strip a model of what its owner may not want to share.
  void (*remove_annotations)(Model& model) = [](Model&) {};  // doc strings and the like, where paths end up
  bool has_weights_in_attributes = false;
  bool has_plain_int32_biases = false;  // the type of a quantized bias does not say that it is quantized

  // Says how to export a model that opfit cannot read to this format; empty if it knows no way.
  std::string (*export_advice)(const ForeignModel& model) = nullptr;
  std::string_view hub_folder;  // the subfolder in which a Hugging Face repository keeps exports of this format
};

// For a format in which one number gives the version of all ops in a file.
struct Opsets {
  int oldest;  // that can be asked for
  int newest;
  int (*choose)(const Model& model, int asked);  // the one to lower for; `asked` may be 0. May refuse
  // Marks nodes that were lowered for `oldest` with an older opset. False if one of them meant something else there.
  bool (*backdate)(Graph& graph, int opset);
};

// An input, and the output that feeds it in the next call. It starts empty along `axis`.
struct GrowingState {
  std::string input;
  std::string output;
  int axis = 0;
};

// Turns core ops into a format's own, and writes it.
struct Exporter {
  // Ways to write each core op, the best first.
  const std::vector<LoweringPattern>& (*lowering_patterns)();
  // Tidies a model whose nodes are all of this dialect: op versions, float16 weights, the ports. May refuse.
  void (*finish)(Model& model, const LowerOptions& options);
  // Writes one of the file's nodes for each of the model's. The model may have come straight from Importer::read.
  void (*write)(const Model& model, StagedFiles& files);

  // The other files that `write` may create for a model at `path`.
  std::vector<Path> (*weight_files)(const Path& path) = [](const Path&) { return std::vector<Path>(); };
  const Opsets* opsets = nullptr;
  // A last step on each legalized core graph. Returns the layers that it finds cannot be written.
  Problems (*prepare)(Graph& graph, Dialect origin,
                      const LowerOptions& options) = [](Graph&, Dialect, const LowerOptions&) { return Problems(); };
  // `write` gives a node at least this version, so that runtimes which would compute it wrongly refuse to load it.
  int (*lowest_safe_version)(const Node& node) = [](const Node&) { return 0; };
  // Turns those ports of a lowered model into state that the runtime holds. Null for a format that has none that grows.
  void (*hold_state)(Model& model, const std::vector<GrowingState>& state, const LowerOptions& options) = nullptr;

  bool has_entry_point_files = false;   // a file holds one entry point, so `write` puts each further one beside it
  bool keeps_half_arithmetic = false;   // otherwise float16 ops are widened, and only their weights stay float16
  bool has_node_names = true;           // otherwise a layer goes by the name of its output
  bool shares_reshaped_weights = true;  // constants of different shapes can point at the same stored bytes
  // The gap, if any, of runtimes that lose the Transpose of a square matrix which another layer reads as it is.
  std::string_view square_transpose_gap;
};

struct Format {
  Dialect dialect;
  std::string_view extension;
  // For a format whose models are folders: the file inside that Importer::recognize and Importer::read are given.
  std::string_view main_file;

  bool channels_last = false;       // the layout of its spatial ops
  DType size_dtype = DType::int64;  // what shapes are computed in
  bool quantizes_in_types = false;  // its ops take quantized tensors; otherwise Quantize and Dequantize surround them

  const Importer* importer = nullptr;  // null for a format that is only written
  const Exporter* exporter = nullptr;  // null for a format that is only read
  const OpSchema& (*op_schema)() = nullptr;
  const MetadataSupport* metadata = nullptr;
  const ProbeSupport* probing = nullptr;  // null: `probe` does not offer the format
  const std::vector<MemoryPlanner>& (*memory_planners)() = nullptr;

  bool is_folder() const { return !main_file.empty(); }
  bool has_opsets() const { return exporter != nullptr && exporter->opsets != nullptr; }
};

}  // namespace opfit

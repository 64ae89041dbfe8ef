#include "formats/common/annotations.h"
#include "formats/common/lower.h"
#include "formats/common/probe_support.h"
#include "formats/openvino/gaps.h"
#include "formats/openvino/lower/wide_integers.h"
#include "formats/openvino/metadata.h"
#include "formats/openvino/op_schema.h"
#include "formats/openvino/openvino.h"
#include "formats/openvino/weights.h"
#include "support/words.h"

namespace opfit::openvino {
namespace {

Match recognize(const MappedFile& file) {
  const Path network = Path(file.path()).replace_extension(kFormat.extension);
  if (std::error_code absent; extension_of(file.path()) == ".bin" && std::filesystem::exists(network, absent)) {
    bad_input("{} holds only the weights of an OpenVINO IR; name {}", file.path().string(), network.string());
  }
  const std::string_view start = trimmed(without_bom(file.text().substr(0, 4096)));
  const bool is_xml = start.starts_with("<?xml") || start.starts_with("<net") || start.starts_with("<!--");
  return is_xml ? Match::plausible : Match::none;
}

std::vector<Path> weight_files(const Path& path, const Model& /*model*/) {
  const std::optional<Path> weights = find_weights(path);
  return weights ? std::vector{weights->filename()} : std::vector<Path>();
}

// A source that is IR already means what OpenVINO computes, in 32 bits.
Problems prepare(Graph& graph, Dialect origin, const LowerOptions& options) {
  return origin != kDialect && options.has_gap(gap::kWideIntegers) ? split_wide_integers(graph) : Problems();
}

constexpr Importer kImporter{
    .recognize = recognize,
    .read = read,
    .import_ops = import_ops,
    .imported_ops = imported_ops,
    .weight_files = weight_files,
    .quantizes_activations = [](const Node& node) { return node.type == "FakeQuantize"; },
    .remove_annotations = [](Model& model) { remove_annotations_with(model, remove_annotations); },
    .hub_folder = "openvino",
};

constexpr Exporter kExporter{
    .lowering_patterns = lowering_patterns,
    .finish = finish,
    .write = write,
    .weight_files = [](const Path& path) { return std::vector{weights_path(path)}; },
    .prepare = prepare,
    .hold_state = hold_state,
    .has_entry_point_files = true,
    .square_transpose_gap = gap::kSharedSquareWeights,
};

constexpr ProbeSupport kProbeSupport{.layers_take_bias = false};

}  // namespace

constinit const Format kFormat{
    .dialect = kDialect,
    .extension = ".xml",
    .importer = &kImporter,
    .exporter = &kExporter,
    .op_schema = op_schema,
    .metadata = &kMetadataSupport,
    .probing = &kProbeSupport,
};

}  // namespace opfit::openvino

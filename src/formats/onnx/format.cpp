#include <algorithm>

#include "formats/common/annotations.h"
#include "formats/onnx/annotations.h"
#include "formats/onnx/defaults.h"
#include "formats/onnx/export_advice.h"
#include "formats/onnx/external_data.h"
#include "formats/onnx/lower/attention.h"
#include "formats/onnx/metadata.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/op_schema.h"
#include "formats/onnx/opset.h"
#include "formats/onnx/probe_support.h"

namespace opfit::onnx {
namespace {

// ONNX has no magic number, but exporters write the IR version first: field 1, a small number.
Match recognize(const MappedFile& file) {
  const std::string_view text = file.text();
  if (text.size() >= 8 && text.substr(4, 4) == "ORTM") {
    bad_input("{} is in ONNX Runtime's own format; use the .onnx file that it was made from", file.path().string());
  }
  return text.size() > 2 && text[0] == '\x08' && text[1] > 0 && text[1] < 32 ? Match::plausible : Match::none;
}

std::vector<Path> external_data_files(const Path& /*path*/, const Model& model) {
  const Strings locations = model.extras.texts(kDataFiles);
  return {locations.begin(), locations.end()};
}

bool quantizes_activations(const Node& node) {
  return node.type == "QuantizeLinear" || node.type.starts_with("QLinear");
}

// ONNX Runtime's integer layers count too: imported, they would compute with float weights, and round differently.
bool has_packed_weights(const Node& node) {
  if (node.type == "DynamicQuantizeLSTM" || node.type == "DynamicQuantizeLinear" || node.type == "ConvInteger")
    return true;
  const Value stored = node.optional_input(0);
  return (node.type == "MatMulNBits" && node.attributes.integer("bits", 4) < 4) ||
         (node.type == "DequantizeLinear" && stored && stored.is_constant() && is_four_bit(stored.dtype()));
}

// MultiHeadAttention counts only in a decoder. Elsewhere it is as fast written out, which any runtime can read.
bool is_fused(const Node& node) {
  constexpr size_t kPastKey = 6;
  if (node.type == "MultiHeadAttention") return static_cast<bool>(node.optional_input(kPastKey));
  if (node.type == "Attention") return node.domain.empty();
  return node.type == "GroupQueryAttention" || node.type == "RotaryEmbedding" || node.type == "RMSNormalization" ||
         node.type.ends_with("SimplifiedLayerNormalization");
}

constexpr Importer kImporter{
    .recognize = recognize,
    .read = read,
    .import_ops = import_ops,
    .imported_ops = imported_ops,
    .weight_files = external_data_files,
    .complete_interface = expose_sparse_inputs,
    .hide_defaults = hide_defaults,
    .hides_default = hides_default,
    .reveal_defaults = reveal_defaults,
    .quantizes_activations = quantizes_activations,
    .has_packed_weights = has_packed_weights,
    .is_fused = is_fused,
    .remove_annotations = [](Model& model) { remove_annotations_with(model, remove_annotations); },
    .has_weights_in_attributes = true,
    .has_plain_int32_biases = true,
    .export_advice = export_advice,
    .hub_folder = "onnx",
};

Problems prepare(Graph& graph, Dialect /*origin*/, const LowerOptions& options) {
  absorb_into_attention(graph, options);
  return {};
}

constexpr Opsets kOpsets{
    .oldest = kOldestOpset, .newest = kNewestOpset, .choose = opset_to_lower_for, .backdate = backdate_opset};

constexpr Exporter kExporter{
    .lowering_patterns = lowering_patterns,
    .finish = finish,
    .write = write,
    .weight_files = [](const Path& path) { return std::vector{data_path(path)}; },
    .opsets = &kOpsets,
    .prepare = prepare,
    .has_entry_point_files = true,
    .keeps_half_arithmetic = true,
    .shares_reshaped_weights = false,
};

}  // namespace

constinit const Format kFormat{
    .dialect = kDialect,
    .extension = ".onnx",
    .importer = &kImporter,
    .exporter = &kExporter,
    .op_schema = op_schema,
    .metadata = &kMetadataSupport,
    .probing = &kProbeSupport,
};

}  // namespace opfit::onnx

#include "formats/tflite/blockwise.h"
#include "formats/tflite/extras.h"
#include "formats/tflite/lower/tidy.h"
#include "formats/tflite/memory/planners.h"
#include "formats/tflite/metadata.h"
#include "formats/tflite/op_schema.h"
#include "formats/tflite/probe_support.h"
#include "formats/tflite/tflite.h"

namespace opfit::tflite {
namespace {

Match recognize(const MappedFile& file) {
  const std::string_view text = file.text();
  return text.size() >= 8 && text.substr(4, 4) == "TFL3" ? Match::certain : Match::none;
}

constexpr Importer kImporter{
    .recognize = recognize,
    .read = read,
    .import_ops = import_ops,
    .imported_ops = imported_ops,
    .has_signature = [](const Graph& entry_point) { return entry_point.extras.has(extra::kSignatureKeys); },
    .name_in_signature = [](const Port& port) { return port.extras.texts(extra::kSignatureNames).at(0); },
    .has_packed_weights = has_four_bit_weights,
};

constexpr Exporter kExporter{
    .lowering_patterns = lowering_patterns,
    .finish = finish,
    .write = write,
    .lowest_safe_version = patterns::lowest_safe_version,
    .has_node_names = false,
};

}  // namespace

constinit const Format kFormat{
    .dialect = kDialect,
    .extension = ".tflite",
    .channels_last = true,
    .size_dtype = DType::int32,
    .quantizes_in_types = true,
    .importer = &kImporter,
    .exporter = &kExporter,
    .op_schema = op_schema,
    .metadata = &kMetadataSupport,
    .probing = &kProbeSupport,
    .memory_planners = memory_planners,
};

}  // namespace opfit::tflite

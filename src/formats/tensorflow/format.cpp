#include <algorithm>

#include "formats/common/wire_reader.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph_def.h"
#include "formats/tensorflow/tensorflow.h"
#include "formats/tensorflow/text_format.h"

namespace opfit::tensorflow {
namespace {

// A GraphDef has no magic number, but it starts with a node, which has a name and an op such as "Placeholder".
Match recognize_frozen_graph(const MappedFile& file) {
  if (first_word(file.text()) == "node") return Match::plausible;  // the text format
  try {
    WireReader in(file.text());
    if (!in.next() || in.field() != GraphField::node) return Match::none;
    const std::string_view node = in.bytes();
    const std::string_view op = field_of(node, NodeField::op);
    const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const bool is_node = !field_of(node, NodeField::name).empty() && !op.empty() && std::ranges::all_of(op, is_letter);
    return is_node ? Match::certain : Match::none;
  } catch (const Refusal&) {
    return Match::none;
  } catch (const protozero::exception&) {
    return Match::none;
  }
}

bool quantizes_activations(const Node& node) {
  return node.type.starts_with("FakeQuant") || node.type.starts_with("QuantizeAndDequantize");
}

std::vector<Path> variable_files(const Path& /*path*/, const Model& model) {
  const Strings names = model.extras.texts(kDataFiles);
  return {names.begin(), names.end()};
}

constexpr Importer kFrozenGraphImporter{
    .recognize = recognize_frozen_graph,
    .read = read_frozen_graph,
    .import_ops = import_ops,
    .imported_ops = imported_ops,
    .quantizes_activations = quantizes_activations,
};

constexpr Importer kSavedModelImporter{
    .recognize = [](const MappedFile&) { return Match::certain; },  // the file's name has told already
    .read = read_saved_model,
    .import_ops = import_ops,
    .imported_ops = imported_ops,
    .weight_files = variable_files,
    .quantizes_activations = quantizes_activations,
};

}  // namespace

constinit const Format kFormat{
    .dialect = kDialect,
    .extension = ".pb",
    .channels_last = true,
    .size_dtype = DType::int32,
    .importer = &kFrozenGraphImporter,
};

constinit const Format kSavedModelFormat{
    .dialect = kSavedModelDialect,
    .main_file = "saved_model.pb",
    .channels_last = true,
    .size_dtype = DType::int32,
    .importer = &kSavedModelImporter,
};

}  // namespace opfit::tensorflow

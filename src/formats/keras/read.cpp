#include "formats/common/zip_archive.h"
#include "formats/keras/keras.h"
#include "formats/keras/network.h"
#include "formats/keras/weights.h"
#include "support/words.h"

namespace opfit::keras {
namespace {

constexpr std::string_view kHdf5Magic = "\x89HDF\r\n\x1A\n";
constexpr const char* kWeightsMember = "model.weights.h5";

struct SavedNetwork {
  Layer model;
  Release release;
};

Release release_of(const std::string& version) {
  Strings parts = split_list(version, '.');
  parts.resize(2);
  const std::optional<int64_t> major = parse_integer(parts[0]);
  require(major == 2 || major == 3, "it is from Keras \"{}\"; opfit reads versions 2 and 3", version);
  return {major == 2 ? 2 : 3, parse_integer(parts[1]).value_or(0)};
}

void require_layer_graph(const Layer& model) {
  require(model.is_model(),
          "its model is of the custom class {}, whose code is not in the file. Export a SavedModel with "
          "model.export(\"folder\") and convert that",
          model.class_name);
}

[[noreturn]] void reject_bare_weights(const Path& path, const Hdf5File& file) {
  const bool has_weights = !file.texts("", "layer_names").empty() || file.has_group("vars") ||
                           file.has_group("layers") || file.has_group("model_weights");
  if (!has_weights) bad_input("{} is an HDF5 file, but holds no Keras model", path.string());
  bad_input(
      "{} holds only the weights of a Keras model, and not its layers\n\n"
      "  Build the model in Python, and save all of it:\n"
      "    model.load_weights(\"{}\"); model.save(\"model.keras\")",
      path.string(), path.string());
}

SavedNetwork read_h5(const MappedFile& mapped) {
  const Hdf5File file(mapped.bytes(), mapped.mapping());
  const std::string config = join(file.texts("", "model_config"), "");
  if (config.empty()) reject_bare_weights(mapped.path(), file);
  const auto stated = [&](const char* name) {
    return join(file.texts(file.texts("", name).empty() ? "model_weights" : "", name), "");
  };
  require(stated("backend") != "theano", "it was made with Theano, whose convolutions flip their kernels");
  const Release release = release_of(stated("keras_version"));
  SavedNetwork saved{parse_model(config, release.version), release};
  require_layer_graph(saved.model);
  bind_h5_weights(saved.model, file, release.version);
  return saved;
}

SavedNetwork read_archive(const MappedFile& mapped) {
  ZipArchive zip(mapped);
  const Json metadata = parse_json(zip.read("metadata.json").text());
  const Release release = release_of(metadata.at("keras_version").get<std::string>());
  SavedNetwork saved{parse_model(zip.read("config.json").text(), release.version), release};
  require_layer_graph(saved.model);
  const ZipArchive::Member weights = zip.read(kWeightsMember);
  bind_archived_weights(saved.model, Hdf5File(weights.bytes, weights.owner));
  return saved;
}

bool has_mixed_precision(const Layer& layer) {
  const Json& policy = entry(layer.config, "dtype");
  return policy == "mixed_float16" || policy == "mixed_bfloat16" ||
         std::ranges::any_of(layer.layers, has_mixed_precision);
}

// The file does not state the types of its outputs, so they come from importing a copy.
void learn_output_types(Model& model) {
  Model copy = model.clone();
  import_ops(copy, {});
  Shape input_symbols;
  for (const Value input : model.graph.input_values()) {
    for (const Dim size : input.shape()) size.collect_symbols(input_symbols);
  }
  for (size_t i = 0; i < model.graph.outputs().size(); ++i) {
    Type type = copy.graph.outputs()[i].value.type();
    for (Dim& size : type.shape) {
      if (!size.is_known() && std::ranges::count(input_symbols, size) == 0) size = Dim::symbol();
    }
    const Value output = model.graph.outputs()[i].value;
    if (output.producer() != nullptr) output.data().type = type;
  }
}

}  // namespace

Match recognize(const MappedFile& file) {
  const std::string_view text = file.text();
  if (text.starts_with(kHdf5Magic)) return Match::certain;
  if (!text.starts_with("PK\x03\x04")) return Match::none;
  // The names of an archive's members are at its end.
  const std::string_view names = text.substr(text.size() - std::min<size_t>(text.size(), 1 << 16));
  return names.find(kWeightsMember) != std::string_view::npos && ZipArchive(file).has(kWeightsMember) ? Match::certain
                                                                                                      : Match::none;
}

Model read(const MappedFile& file) {
  try {
    const SavedNetwork saved = file.text().starts_with("PK") ? read_archive(file) : read_h5(file);
    Model model{.graph = graph_of(saved.model, saved.release), .origin = kDialect};
    model.graph.name = saved.model.name;
    if (has_mixed_precision(saved.model))
      model.notes.emplace_back("Its mixed-precision layers now compute in float32.");
    learn_output_types(model);
    return model;
  } catch (const Refusal& fault) {
    bad_input("{} cannot be read as a Keras model: {}", file.path().string(), fault.what());
  } catch (const Json::exception& fault) {
    bad_input("{} cannot be read as a Keras model: its config is damaged ({})", file.path().string(), fault.what());
  }
}

}  // namespace opfit::keras

#include "formats/torch/archive.h"

#include <algorithm>

#include "formats/torch/tensor_meta.h"
#include "formats/torch/torch.h"
#include "support/error.h"
#include "support/limits.h"

namespace opfit::torch {
namespace {

constexpr int64_t kSchemaMajor = 8;
constexpr int64_t kStridedLayout = 7;

// Before version 1.6, torch.save wrote a bare pickle that starts with this number.
constexpr std::string_view kLegacyMagic = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";

constexpr std::string_view kHowToExport =
    "In Python, build the model and load its weights, then export it:\n"
    "    torch.export.save(torch.export.export(model.eval(), (example_input,)), \"model.pt2\")";

bool is_legacy_checkpoint(const MappedFile& file) {
  return file.text().starts_with('\x80') && file.text().substr(0, 32).find(kLegacyMagic) != std::string_view::npos;
}

[[noreturn]] void reject_checkpoint(const std::string& path) {
  bad_input("{} is a PyTorch checkpoint: a pickle with weights but no graph, which opfit never opens\n\n  {}", path,
            kHowToExport);
}

const MappedFile& unless_legacy(const MappedFile& file) {
  if (is_legacy_checkpoint(file)) reject_checkpoint(file.path().string());
  return file;
}

// Element (i, j, ...) lies at offset + i * strides[0] + j * strides[1] ... in the storage.
Tensor tensor_in(const ZipArchive::Member& storage, const Json& meta) {
  const Type type = type_of(meta, [](const std::string&) -> Dim { decline("its size is symbolic"); });
  require(type.dtype != DType::opaque, "its type, number {} in PyTorch's schema, is not supported",
          integer_of(meta.at("dtype")));
  require(integer_of(meta.at("layout")) == kStridedLayout, "it is sparse; call to_dense() on it before the export");
  const Ints shape = to_ints(type.shape);
  const int64_t count = element_count(shape);
  if (count == 0) return Tensor::zeros(type.dtype, shape);
  const int64_t width = byte_size(type.dtype);
  require(count <= limits::kTensorBytes / width, "{} is larger than {} GB", type, limits::kTensorBytes >> 30);

  const int64_t offset = integer_of(meta.at("storage_offset").at("as_int"));
  const Ints dense = strides_of(shape);
  Ints strides;
  Dim span = 1;  // a Dim refuses an overflow
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t stride = integer_of(list_at(meta, "strides").at(axis).at("as_int"));
    require(stride >= 0, "it has the stride {}", stride);
    strides.push_back(shape[axis] == 1 ? dense[axis] : stride);
    span = span + Dim(shape[axis] - 1) * stride;
  }
  require(offset >= 0 && ((span + offset) * width).value() <= std::ssize(storage.bytes),
          "it reaches outside its storage of {} bytes", storage.bytes.size());
  const Tensor flat = Tensor::view(type.dtype, {span.value()},
                                   storage.bytes.subspan(offset * width, span.value() * width), storage.owner);
  if (strides == dense) return flat.reshaped(shape);
  require((count - span.value()) * width <= 16 * limits::kFoldedGrowthBytes,
          "it repeats {} stored elements to fill {}; call contiguous() on it before the export", span, type);
  return Tensor::deferred(type, [=] { return flat.strided(shape, strides, 0); });
}

}  // namespace

Match recognize(const MappedFile& file) {
  if (is_legacy_checkpoint(file)) return Match::certain;
  const std::string_view text = file.text();
  if (!text.starts_with("PK\x03\x04")) return Match::none;
  // Members are named at the start of their data, and again at the end of the file, which a download may have lost.
  constexpr size_t kWindow = size_t{1} << 20;
  const std::string_view start = text.substr(0, 256);
  const std::string_view end = text.substr(text.size() - std::min(text.size(), kWindow));
  for (const std::string_view mark :
       {"/archive_format", "/data.pkl", "serialized_exported_program.json", "/data/weights/"}) {
    if (start.find(mark) != std::string_view::npos || end.find(mark) != std::string_view::npos) return Match::certain;
  }
  return Match::none;
}

Archive::Archive(const MappedFile& file) : path_(file.path().string()), zip_(unless_legacy(file)) {
  for (const std::string& name : zip_.names()) {
    if (name.ends_with("/archive_format") && top_.empty()) top_ = name.substr(0, name.rfind('/') + 1);
  }
  const std::string model = find_program();
  require(zip_.read(top_ + "archive_format").text() == "pt2", "its archive_format is not \"pt2\"");
  require(!zip_.has(top_ + "byteorder") || zip_.read(top_ + "byteorder").text() == "little",
          "its numbers are big-endian; export it on a little-endian machine");
  program_ = json_member("models/" + model + ".json");
  const int64_t major = integer_of(program_.at("schema_version").at("major"));
  require(major == kSchemaMajor, "its schema has version {}, and opfit reads version {}", major, kSchemaMajor);
  list_weights("data/weights/", model + "_weights_config.json");
  list_weights("data/constants/", model + "_constants_config.json");
}

std::string Archive::find_program() const {
  const Strings names = zip_.names();
  const auto has = [&](std::string_view part) {
    return std::ranges::any_of(names, [&](const std::string& name) { return name.find(part) != std::string::npos; });
  };
  Strings models;
  const std::string folder = top_ + "models/";
  for (const std::string& name : names) {
    if (name.starts_with(folder) && name.ends_with(".json")) models.push_back(Path(name).stem().string());
  }
  if (has("serialized_exported_program.json") ||
      (models.size() == 1 && zip_.has(top_ + "data/weights/" + models[0] + ".pt"))) {
    bad_input(
        "{} is from an older torch.export, which put all weights in a pickle, and opfit never opens one\n\n"
        "  Save it again with a current PyTorch:\n    torch.export.save(torch.export.load(\"old.pt2\"), \"model.pt2\")",
        path_);
  }
  if (models.size() == 1) return models[0];
  require(models.empty(), "it holds the programs {}; save one with torch.export.save", join(models, ", "));
  if (has("data/aotinductor/")) {
    bad_input("{} is an AOTInductor package: machine code without a graph\n\n  {}", path_, kHowToExport);
  }
  if (has("/constants.pkl") && has("/code/")) {
    bad_input("{} is a TorchScript model: code and pickles, which opfit never runs\n\n  {}", path_, kHowToExport);
  }
  if (has("/data.pkl")) reject_checkpoint(path_);
  decline("it has no models/model.json");
}

Json Archive::json_member(const std::string& name) {
  Json parsed = parse_json(zip_.read(top_ + name).text());
  require(parsed.is_object(), "{} is not a JSON object, or is nested more than {} deep", name, limits::kNesting);
  return parsed;
}

void Archive::list_weights(const std::string& folder, const std::string& config) {
  if (!zip_.has(top_ + folder + config)) return;
  const Json listed = json_member(folder + config);
  for (const auto& item : listed.at("config").items()) weights_[item.key()] = {folder, item.value()};
}

const Archive::Stored& Archive::stored(const std::string& name) const {
  const auto found = weights_.find(name);
  require(found != weights_.end(), "it lacks the weight \"{}\"", name);
  return found->second;
}

std::string Archive::storage_of(const std::string& name) const {
  return top_ + stored(name).folder + stored(name).entry.at("path_name").get<std::string>();
}

Tensor Archive::weight(const std::string& name) {
  const Json& entry = stored(name).entry;
  if (entry.at("use_pickle").get<bool>()) {
    bad_input(
        "{}: the weight \"{}\" is stored as a pickle, which opfit never opens\n\n"
        "  PyTorch pickles tensor subclasses, such as torchao's quantized weights. Export the model with plain "
        "tensors;\n  --quantize can quantize it afterwards.",
        path_, name);
  }
  const std::string storage = storage_of(name);
  const Json& meta = entry.at("tensor_meta");
  Tensor& tensor = tensors_[storage + json_text(meta)];
  if (tensor) return tensor;
  if (!storages_.contains(storage)) storages_[storage] = zip_.read(storage);
  try {
    return tensor = tensor_in(storages_[storage], meta);
  } catch (const Refusal& fault) {
    decline("the weight \"{}\": {}", name, fault.what());
  }
}

}  // namespace opfit::torch

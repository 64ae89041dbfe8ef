#include "formats/tflite/metadata.h"

#include <algorithm>

#include "formats/common/json.h"
#include "formats/tflite/archive.h"
#include "formats/tflite/extras.h"
#include "formats/tflite/model_metadata.h"

namespace opfit::tflite {
namespace {

namespace key = metadata_key;

// Ultralytics keeps its metadata as a dictionary in the first file of the archive, and reads JSON under this name.
constexpr const char* kDictionaryFile = "metadata.json";

bool is_dictionary(const Json& value) { return value.contains(key::kClassNames) && value.contains("stride"); }

std::string text_of(const Tensor& bytes) { return std::string(as_text(bytes.bytes())); }

// A table that cannot be read stays as its bytes.
std::string as_json(const Tensor& table) try {
  return json_text(unpack_model_metadata(table));
} catch (const Refusal&) {
  return text_of(table);
}

Tensor bytes_of(const std::string& text) {
  return Tensor::copy_of(DType::uint8, {std::ssize(text)}, std::as_bytes(std::span(text)));
}

// Whether a metadata key names a file that is safe to put into the archive. Any model may hold such a key, and
// unpacking the result must not write outside its folder.
bool names_a_file(std::string_view entry) {
  if (!entry.starts_with(key::kFile)) return false;
  std::string path = prefixed("/", std::string(entry.substr(key::kFile.size()))) + "/";
  std::ranges::replace(path, '\\', '/');
  return !path.starts_with("//") && path.find("/../") == std::string::npos;
}

// Takes the dictionary out of `files`, if they start with one.
void read_dictionary(ArchivedFiles& files, Metadata& metadata) {
  const Json dictionary = files.empty() ? Json() : parse_literal(files.front().contents);
  if (!is_dictionary(dictionary)) return;
  for (const auto& item : dictionary.items()) {
    const Json& value = item.value();
    metadata.emplace(item.key(), value.is_string() ? value.get<std::string>() : python_literal(value));
  }
  files.erase(files.begin());
}

// The Support library rejects a table that names a file which is not there.
void forget_missing_files(Json& table, const Metadata& metadata) {
  if (const auto files = table.find("associated_files"); files != table.end() && files->is_array()) {
    std::erase_if(files->get_ref<Json::array_t&>(), [&](const Json& file) {
      const auto name = file.find("name");
      return name == file.end() || !name->is_string() ||
             !metadata.contains(prefixed(key::kFile, name->get<std::string>()));
    });
  }
  for (Json& part : table) {
    if (part.is_structured()) forget_missing_files(part, metadata);
  }
}

}  // namespace

Metadata read_metadata(const Model& model) {
  Metadata metadata;
  for (const Attribute& entry : model.extras) {
    if (!entry.name.starts_with(extra::kMetadata)) continue;
    const std::string name = entry.name.substr(extra::kMetadata.size());
    const auto& bytes = std::get<Tensor>(entry.value);
    metadata[name] = name == kMetadataTable ? as_json(bytes) : text_of(bytes);
  }
  if (!model.extras.has(extra::kArchive)) return metadata;

  ArchivedFiles files = unpack_archive(model.extras.tensor(extra::kArchive));
  read_dictionary(files, metadata);
  for (ArchivedFile& file : files) metadata[prefixed(key::kFile, file.name)] = std::move(file.contents);
  if (Json table = parse_json(value_of(metadata, kMetadataTable)); table.is_object()) {
    forget_missing_files(table, metadata);
    metadata[kMetadataTable] = json_text(table);
  }
  return metadata;
}

void store_metadata(Model& model, const Metadata& metadata) {
  Attributes extras;
  for (const Attribute& each : model.extras) {
    if (!each.name.starts_with(extra::kMetadata) && each.name != extra::kArchive) extras.set(each);
  }
  ArchivedFiles files;
  Json dictionary;
  for (const auto& [name, value] : metadata) {
    if (names_a_file(name)) {
      files.push_back({name.substr(key::kFile.size()), value});
    } else if (const Json table = name == kMetadataTable ? parse_json(value) : Json(); table.is_object()) {
      extras.set({prefixed(extra::kMetadata, name), pack_model_metadata(table)});
    } else {
      extras.set({prefixed(extra::kMetadata, name), bytes_of(value)});
      if (is_text(name) && is_text(value)) dictionary[name] = value;
    }
  }
  if (is_dictionary(dictionary) && !metadata.contains(prefixed(key::kFile, kDictionaryFile))) {
    files.insert(files.begin(), {kDictionaryFile, json_text(dictionary)});
  }
  if (!files.empty()) extras.set({extra::kArchive, pack_archive(files)});
  model.extras = std::move(extras);
}

}  // namespace opfit::tflite

#include "formats/tflite/model_metadata.h"

#include <algorithm>
#include <map>

#include "formats/tflite/table.h"
#include "formats/tflite/table_writer.h"
#include "graph/attributes.h"
#include "support/error.h"
#include "support/words.h"

namespace opfit::tflite {
namespace {

constexpr const char* kIdentifier = "M001";
constexpr std::string_view kRoot = "ModelMetadata";

// A `choice` is an enum. A `variant` is a union: the field before it is the choice that names its table.
enum class Form : uint8_t { text, texts, integer, integers, number, numbers, bytes, choice, table, tables, variant };

struct SchemaField {
  const char* name;
  Form form;
  std::string_view type = {};  // the name of a table, or the names of a choice's values
};

// The fields of each table of metadata_schema.fbs, version 1.5.0, in the order of their ids.
const std::vector<SchemaField>& fields_of(std::string_view type) {
  using enum Form;
  static const SchemaField name{"name", text};
  static const SchemaField description{"description", text};
  static const SchemaField files{"associated_files", tables, "AssociatedFile"};
  static const SchemaField vocabulary{"vocab_file", tables, "AssociatedFile"};
  // clang-format off
  static const std::map<std::string_view, std::vector<SchemaField>> schema{
      {kRoot, {name, description, {"version", text}, {"subgraph_metadata", tables, "SubGraphMetadata"},
               {"author", text}, {"license", text}, files, {"min_parser_version", text}}},
      {"SubGraphMetadata", {name, description, {"input_tensor_metadata", tables, "TensorMetadata"},
                            {"output_tensor_metadata", tables, "TensorMetadata"}, files,
                            {"input_process_units", tables, "ProcessUnit"},
                            {"output_process_units", tables, "ProcessUnit"},
                            {"input_tensor_groups", tables, "TensorGroup"},
                            {"output_tensor_groups", tables, "TensorGroup"},
                            {"custom_metadata", tables, "CustomMetadata"}}},
      {"TensorMetadata", {name, description, {"dimension_names", texts}, {"content", table, "Content"},
                          {"process_units", tables, "ProcessUnit"}, {"stats", table, "Stats"}, files}},
      {"AssociatedFile", {name, description,
                          {"type", choice, "UNKNOWN,DESCRIPTIONS,TENSOR_AXIS_LABELS,TENSOR_VALUE_LABELS,"
                                           "TENSOR_AXIS_SCORE_CALIBRATION,VOCABULARY,SCANN_INDEX_FILE"},
                          {"locale", text}, {"version", text}}},
      {"Content", {{"content_properties_type", choice,
                    "NONE,FeatureProperties,ImageProperties,BoundingBoxProperties,AudioProperties"},
                   {"content_properties", variant}, {"range", table, "ValueRange"}}},
      {"FeatureProperties", {}},
      {"ImageProperties", {{"color_space", choice, "UNKNOWN,RGB,GRAYSCALE"}, {"default_size", table, "ImageSize"}}},
      {"ImageSize", {{"width", integer}, {"height", integer}}},
      {"BoundingBoxProperties", {{"index", integers}, {"type", choice, "UNKNOWN,BOUNDARIES,UPPER_LEFT,CENTER"},
                                 {"coordinate_type", choice, "RATIO,PIXEL"}}},
      {"AudioProperties", {{"sample_rate", integer}, {"channels", integer}}},
      {"ValueRange", {{"min", integer}, {"max", integer}}},
      {"ProcessUnit", {{"options_type", choice,
                        "NONE,NormalizationOptions,ScoreCalibrationOptions,ScoreThresholdingOptions,"
                        "BertTokenizerOptions,SentencePieceTokenizerOptions,RegexTokenizerOptions"},
                       {"options", variant}}},
      {"NormalizationOptions", {{"mean", numbers}, {"std", numbers}}},
      {"ScoreCalibrationOptions", {{"score_transformation", choice, "IDENTITY,LOG,INVERSE_LOGISTIC"},
                                   {"default_score", number}}},
      {"ScoreThresholdingOptions", {{"global_score_threshold", number}}},
      {"BertTokenizerOptions", {vocabulary}},
      {"SentencePieceTokenizerOptions", {{"sentencePiece_model", tables, "AssociatedFile"}, vocabulary}},
      {"RegexTokenizerOptions", {{"delim_regex_pattern", text}, vocabulary}},
      {"Stats", {{"max", numbers}, {"min", numbers}}},
      {"TensorGroup", {name, {"tensor_names", texts}}},
      {"CustomMetadata", {name, {"data", bytes}}},
  };
  // clang-format on
  const auto found = schema.find(type);
  require(found != schema.end(), "the schema has no table {}", type);
  return found->second;
}

Json unpack(const Table& table, std::string_view type);

Json unpack_field(const Table& table, int id, const SchemaField& field, const std::string& last_choice) {
  switch (field.form) {
    case Form::text:
      return table.text(id);
    case Form::texts:
      return table.texts(id);
    case Form::integer:
      return table.scalar<int32_t>(id);
    case Form::integers:
      return table.integers(id);
    case Form::number:
      return table.scalar<float>(id);
    case Form::numbers:
      return table.floats(id);
    case Form::bytes:
      return table.integers(id, DType::uint8);
    case Form::choice: {
      const Strings names = split_list(field.type);
      const size_t code = table.scalar<uint8_t>(id);
      require(code < names.size(), "{} is {}, which the schema lacks", field.name, code);
      return names[code];
    }
    case Form::table:
      return unpack(table.table(id), field.type);
    case Form::variant:
      return unpack(table.table(id), last_choice);
    case Form::tables:
      break;
  }
  Json items = Json::array();
  for (const Table& item : table.tables(id)) items.push_back(unpack(item, field.type));
  return items;
}

Json unpack(const Table& table, std::string_view type) {
  Json object = Json::object();
  std::string last_choice;
  const std::vector<SchemaField>& fields = fields_of(type);
  for (int id = 0; id < std::ssize(fields); ++id) {
    if (!table.has(id)) continue;
    const Json& value = object[fields[id].name] = unpack_field(table, id, fields[id], last_choice);
    if (fields[id].form == Form::choice) last_choice = value.get<std::string>();
  }
  return object;
}

Reference pack(TableWriter& out, const Json& object, std::string_view type);

Slot pack_field(TableWriter& out, const Json& value, int id, const SchemaField& field, const std::string& last_choice) {
  switch (field.form) {
    case Form::text:
      return {id, out.text(value.get<std::string>())};
    case Form::integer:
      return Slot::word(id, value.get<int64_t>());
    case Form::integers:
      return {id, out.integers(value.get<Ints>())};
    case Form::number:
      return Slot::real(id, value.get<float>());
    case Form::numbers:
      return {id, out.vector(Tensor::of_floats(value.get<std::vector<float>>()))};
    case Form::bytes:
      return {id, out.integers(value.get<Ints>(), DType::uint8)};
    case Form::choice: {
      const Strings names = split_list(field.type);
      const auto found = std::ranges::find(names, value.get<std::string>());
      require(found != names.end(), "{} is {}, which the schema lacks", field.name, json_text(value));
      return Slot::byte(id, found - names.begin());
    }
    case Form::table:
      return {id, pack(out, value, field.type)};
    case Form::variant:
      return {id, pack(out, value, last_choice)};
    case Form::texts:
    case Form::tables:
      break;
  }
  require(value.is_array(), "{} is not a list", field.name);
  std::vector<Reference> items;
  for (const Json& item : value) {
    items.push_back(field.form == Form::texts ? out.text(item.get<std::string>()) : pack(out, item, field.type));
  }
  return {id, out.tables(items)};
}

Reference pack(TableWriter& out, const Json& object, std::string_view type) {
  require(object.is_object(), "a {} is not an object", type);
  std::vector<Slot> slots;
  std::string last_choice;
  const std::vector<SchemaField>& fields = fields_of(type);
  for (int id = 0; id < std::ssize(fields); ++id) {
    const auto value = object.find(fields[id].name);
    if (value == object.end()) continue;
    slots.push_back(pack_field(out, *value, id, fields[id], last_choice));
    if (fields[id].form == Form::choice) last_choice = value->get<std::string>();
  }
  return out.table(slots);
}

}  // namespace

Json unpack_model_metadata(const Tensor& buffer) {
  const Tensor aligned = Tensor::copy_of(DType::uint8, {buffer.byte_count()}, buffer.bytes());
  const Bytes bytes = aligned.bytes();
  require(bytes.size() >= 8 && std::memcmp(&bytes[4], kIdentifier, 4) == 0, "it lacks the mark {}", kIdentifier);
  return unpack(Table::root(bytes), kRoot);
}

Tensor pack_model_metadata(const Json& metadata) try {
  TableWriter out;
  const Bytes bytes = out.finish(pack(out, metadata, kRoot), kIdentifier);
  return Tensor::copy_of(DType::uint8, {std::ssize(bytes)}, bytes);
} catch (const Json::exception& error) {
  decline("{}", error.what());
}

}  // namespace opfit::tflite

#include "formats/tensorflow/text_format.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "formats/tensorflow/fields.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/words.h"

namespace opfit::tensorflow {
namespace {

enum class Kind : uint8_t { message, integer, float32, float64, bytes };
using enum Kind;

struct Field {
  uint32_t number;
  Kind kind;
  std::string_view type = {};  // of a message
};

const Field* find_field(std::string_view type, std::string_view name) {
  using Fields = std::map<std::string_view, Field>;
  static const auto entry = [](Kind kind, std::string_view value) {
    return Fields{{"key", {EntryField::key, bytes}}, {"value", {EntryField::value, kind, value}}};
  };
  // clang-format off
  static const std::map<std::string_view, Fields> kTypes{
      {"SavedModel", {{"meta_graphs", {SavedModelField::meta_graph, message, "MetaGraph"}}}},
      {"MetaGraph", {{"meta_info_def", {MetaGraphField::meta_info, message, "MetaInfo"}},
                     {"graph_def", {MetaGraphField::graph, message, "Graph"}},
                     {"saver_def", {MetaGraphField::saver, message, "Saver"}},
                     {"signature_def", {MetaGraphField::signature, message, "SignatureEntry"}}}},
      {"MetaInfo", {{"tags", {MetaInfoField::tags, bytes}}}},
      {"Saver", {{"restore_op_name", {SaverField::restore_op_name, bytes}}}},
      {"SignatureEntry", entry(message, "Signature")},
      {"Signature", {{"inputs", {SignatureField::inputs, message, "TensorInfoEntry"}},
                     {"outputs", {SignatureField::outputs, message, "TensorInfoEntry"}}}},
      {"TensorInfoEntry", entry(message, "TensorInfo")},
      {"TensorInfo", {{"name", {TensorInfoField::name, bytes}}, {"dtype", {TensorInfoField::dtype, integer}},
                      {"tensor_shape", {TensorInfoField::shape, message, "Shape"}}}},
      {"Graph", {{"node", {GraphField::node, message, "Node"}}, {"library", {GraphField::library, message, "Library"}},
                 {"versions", {GraphField::versions, message, "Versions"}}}},
      {"Versions", {{"producer", {VersionsField::producer, integer}}}},
      {"Library", {{"function", {LibraryField::function, message, "Function"}}}},
      {"Function", {{"signature", {FunctionField::signature, message, "Op"}},
                    {"node_def", {FunctionField::node, message, "Node"}},
                    {"ret", {FunctionField::ret, message, "TextEntry"}},
                    {"control_ret", {FunctionField::control_ret, message, "TextEntry"}}}},
      {"TextEntry", entry(bytes, "")},
      {"Op", {{"name", {OpField::name, bytes}}, {"input_arg", {OpField::input_arg, message, "Argument"}},
              {"output_arg", {OpField::output_arg, message, "Argument"}}}},
      {"Argument", {{"name", {ArgumentField::name, bytes}}}},
      {"Node", {{"name", {NodeField::name, bytes}}, {"op", {NodeField::op, bytes}}, {"input", {NodeField::input, bytes}},
                {"attr", {NodeField::attr, message, "AttributeEntry"}}}},
      {"AttributeEntry", entry(message, "Attribute")},
      {"Attribute", {{"list", {AttributeField::list, message, "List"}}, {"s", {AttributeField::s, bytes}},
                     {"i", {AttributeField::i, integer}}, {"f", {AttributeField::f, float32}},
                     {"b", {AttributeField::b, integer}}, {"type", {AttributeField::type, integer}},
                     {"shape", {AttributeField::shape, message, "Shape"}},
                     {"tensor", {AttributeField::tensor, message, "Tensor"}},
                     {"placeholder", {AttributeField::placeholder, bytes}},
                     {"func", {AttributeField::func, message, "FunctionName"}}}},
      {"List", {{"s", {ListField::s, bytes}}, {"i", {ListField::i, integer}}, {"f", {ListField::f, float32}},
                {"b", {ListField::b, integer}}, {"type", {ListField::type, integer}},
                {"shape", {ListField::shape, message, "Shape"}}, {"tensor", {ListField::tensor, message, "Tensor"}},
                {"func", {ListField::func, message, "FunctionName"}}}},
      {"FunctionName", {{"name", {FunctionNameField::name, bytes}}}},
      {"Shape", {{"dim", {ShapeField::dim, message, "Dim"}}, {"unknown_rank", {ShapeField::unknown_rank, integer}}}},
      {"Dim", {{"size", {DimField::size, integer}}}},
      {"Tensor", {{"dtype", {TensorField::dtype, integer}}, {"tensor_shape", {TensorField::shape, message, "Shape"}},
                  {"tensor_content", {TensorField::content, bytes}}, {"float_val", {TensorField::float_val, float32}},
                  {"double_val", {TensorField::double_val, float64}}, {"int_val", {TensorField::int_val, integer}},
                  {"string_val", {TensorField::string_val, bytes}},
                  {"scomplex_val", {TensorField::scomplex_val, float32}},
                  {"int64_val", {TensorField::int64_val, integer}}, {"bool_val", {TensorField::bool_val, integer}},
                  {"dcomplex_val", {TensorField::dcomplex_val, float64}}, {"half_val", {TensorField::half_val, integer}},
                  {"uint32_val", {TensorField::uint32_val, integer}},
                  {"uint64_val", {TensorField::uint64_val, integer}}}},
  };
  // clang-format on
  const auto fields = kTypes.find(type);
  if (fields == kTypes.end()) return nullptr;
  const auto field = fields->second.find(name);
  return field == fields->second.end() ? nullptr : &field->second;
}

// A number, a boolean or a DataType.
int64_t integer_named(std::string_view word) {
  constexpr std::string_view kDataTypes[] = {"INVALID",    "FLOAT",  "DOUBLE",    "INT32",   "UINT8",   "INT16",
                                             "INT8",       "STRING", "COMPLEX64", "INT64",   "BOOL",    "QINT8",
                                             "QUINT8",     "QINT32", "BFLOAT16",  "QINT16",  "QUINT16", "UINT16",
                                             "COMPLEX128", "HALF",   "RESOURCE",  "VARIANT", "UINT32",  "UINT64"};
  if (word.starts_with("DT_")) {
    if (word.ends_with("_REF")) word.remove_suffix(4);
    word.remove_prefix(std::min<size_t>(word.size(), 3));
    return std::ranges::find(kDataTypes, word) - std::begin(kDataTypes);
  }
  if (lowercase(word) == "true") return 1;
  if (lowercase(word) == "false") return 0;
  const std::optional<int64_t> number = parse_integer(word);
  if (!number) decline("\"{}\" is not an integer", word);
  return *number;
}

double real_named(std::string_view word) {
  std::optional<double> number = parse_number(word);
  if (!number && word.ends_with('f')) number = parse_number(word.substr(0, word.size() - 1));
  require(number.has_value(), "\"{}\" is not a number", word);
  return *number;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(without_bom(text)) {}

  std::string parse(std::string_view type) {
    try {
      return fields(type, '\0', 0);
    } catch (const Refusal& refusal) {
      decline("line {}: {}", std::count(text_.data(), rest_.data(), '\n') + 1, refusal.what());
    }
  }

  std::string_view word() {
    peek();
    const auto is_part = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-' || c == '+';
    };
    return take(std::ranges::find_if_not(rest_, is_part) - rest_.begin());
  }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  char peek() {  // '\0' at the end
    for (take(rest_.find_first_not_of(" \t\r\n")); rest_.starts_with('#'); take(rest_.find_first_not_of(" \t\r\n"))) {
      take(rest_.find('\n'));
    }
    return rest_.empty() ? '\0' : rest_[0];
  }

  bool accept(char mark) { return peek() == mark && !take(1).empty(); }

  std::string fields(std::string_view type, char end, int depth) {
    require(depth <= limits::kNesting, "messages are nested more than {} deep", limits::kNesting);
    std::string binary;
    protozero::pbf_writer out(binary);
    while (end == '\0' ? peek() != '\0' || !rest_.empty() : !accept(end)) {
      const std::string_view name = peek() == '[' ? take(rest_.find(']') + 1) : word();  // brackets: an extension
      require(!name.empty(), "a field's name is missing");
      const Field* field = find_field(type, name);
      accept(':');
      if (accept('[')) {
        for (; !accept(']'); accept(',')) value(field, out, depth);
      } else {
        value(field, out, depth);
      }
      if (!accept(',')) accept(';');
    }
    return binary;
  }

  // Only skips the value if `field` is null.
  void value(const Field* field, protozero::pbf_writer& out, int depth) {
    const char first = peek();
    const bool is_message = first == '{' || first == '<';
    if (is_message || first == '"' || first == '\'') {
      require(field == nullptr || field->kind == (is_message ? message : bytes), "a value is of the wrong kind");
      if (is_message) take(1);
      const std::string contents =
          is_message ? fields(field != nullptr ? field->type : "", first == '{' ? '}' : '>', depth + 1) : quoted();
      require(contents.size() <= std::numeric_limits<int32_t>::max(), "a value is too large");
      if (field != nullptr) out.add_bytes(field->number, contents);
      return;
    }
    const std::string_view text = word();
    require(!text.empty(), "a value is missing");
    if (field == nullptr) return;
    require(field->kind != message && field->kind != bytes, "a value is of the wrong kind");
    if (field->kind == integer) out.add_int64(field->number, integer_named(text));
    if (field->kind == float32) out.add_float(field->number, static_cast<float>(real_named(text)));
    if (field->kind == float64) out.add_double(field->number, real_named(text));
  }

  char next_in_string() {
    require(!rest_.empty(), "a string does not end");
    return take(1)[0];
  }

  std::string quoted() {  // strings that follow each other are one
    std::string contents;
    while (peek() == '"' || peek() == '\'') {
      const char quote = next_in_string();
      for (char c = next_in_string(); c != quote; c = next_in_string()) contents += c == '\\' ? escaped() : c;
    }
    return contents;
  }

  char escaped() {
    const bool is_hex = rest_.starts_with('x');
    const std::string_view digits = is_hex ? rest_.substr(1, 2) : rest_.substr(0, 3);
    unsigned code = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), code, is_hex ? 16 : 8);
    if (error == std::errc()) {
      take(end - rest_.data());
      return static_cast<char>(code);
    }
    constexpr std::string_view kLetters = "abfnrtv\\'\"?";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"?";
    const size_t found = kLetters.find(next_in_string());
    require(found != std::string_view::npos, "a string has an unknown escape");
    return kMeanings[found];
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

std::string graph_def_from_text(std::string_view text) { return Parser(text).parse("Graph"); }

std::string saved_model_from_text(std::string_view text) { return Parser(text).parse("SavedModel"); }

std::string_view first_word(std::string_view text) { return Parser(text).word(); }

}  // namespace opfit::tensorflow

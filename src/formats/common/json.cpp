#include "formats/common/json.h"

#include <algorithm>

#include "graph/limits.h"
#include "graph/words.h"

namespace opfit {
namespace {

// Takes one quoted string off the front of `rest`, and gives it as JSON spells it.
std::string take_string(std::string_view& rest) {
  const char quote = rest.front();
  std::string json = "\"";
  size_t at = 1;
  for (; at < rest.size() && rest[at] != quote; ++at) {
    if (rest[at] == '\\' && at + 1 < rest.size()) {
      const char escaped = rest[++at];
      json += escaped == '\'' ? "'" : escaped == 'x' ? "\\u00" : std::string{'\\', escaped};
    } else {
      json += rest[at] == '"' ? "\\\"" : std::string(1, rest[at]);
    }
  }
  rest.remove_prefix(std::min(at + 1, rest.size()));
  return json + '"';
}

// The same for a number, True, False or None.
std::string take_word(std::string_view& rest) {
  const std::string word(rest.substr(0, rest.find_first_of(",:)]} \t\r\n")));
  rest.remove_prefix(word.size());
  if (rest.starts_with(':')) return '"' + word + '"';
  return word == "None" ? "null" : lowercase(word);
}

std::string quoted_for_python(const std::string& text) {
  std::string literal = json_text(text);
  if (text.find_first_of("'\"") == std::string::npos) literal.front() = literal.back() = '\'';
  return literal;
}

bool is_deeper_than(const Json& value, int depth) {
  if (depth < 0) return true;
  return value.is_structured() &&
         std::any_of(value.begin(), value.end(), [&](const Json& part) { return is_deeper_than(part, depth - 1); });
}

}  // namespace

bool is_too_deep(const Json& value) { return is_deeper_than(value, limits::kNesting); }

// The parser's own callback could tell the depth, but with one it takes quadratic time for a list of objects.
Json parse_json(std::string_view text) {
  Json value = Json::parse(text, nullptr, /*allow_exceptions*/ false);
  if (value.is_discarded() || is_too_deep(value)) return nullptr;
  return value;
}

Json parse_literal(std::string_view text) {
  std::string json;
  while (!text.empty()) {
    const char first = text.front();
    if (first == '\'' || first == '"') {
      json += take_string(text);
    } else if (std::string_view("{}[](),: \t\r\n").find(first) == std::string_view::npos) {
      json += take_word(text);
    } else {
      if (first == ')' && json.ends_with(',')) json.pop_back();  // a tuple of one
      json += first == '(' ? '[' : first == ')' ? ']' : first;
      text.remove_prefix(1);
    }
  }
  return parse_json(json);
}

std::string json_text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string python_literal(const Json& value) {
  if (value.is_null()) return "None";
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  if (value.is_string()) return quoted_for_python(value.get<std::string>());
  if (value.is_number()) return json_text(value);

  std::vector<std::string> parts;
  if (value.is_array()) {
    for (const Json& item : value) parts.push_back(python_literal(item));
    return "[" + join(parts, ", ") + "]";
  }
  std::vector<std::pair<std::optional<int64_t>, std::string>> keys;
  for (const auto& item : value.items()) keys.emplace_back(parse_integer(item.key()), item.key());
  std::ranges::sort(keys);
  parts.reserve(keys.size());
  for (const auto& [number, key] : keys) {
    parts.push_back((number ? std::to_string(*number) : quoted_for_python(key)) + ": " + python_literal(value[key]));
  }
  return "{" + join(parts, ", ") + "}";
}

}  // namespace opfit

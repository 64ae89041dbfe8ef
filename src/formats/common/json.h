#pragma once

#include <nlohmann/json.hpp>

// The structured values that exporters put into metadata.
namespace opfit {

using Json = nlohmann::json;

bool is_too_deep(const Json& value);  // copying or printing it could overflow the stack

// Both give null for text that is something else, or is nested too deeply.
Json parse_json(std::string_view text);
Json parse_literal(std::string_view text);  // JSON, or what Python's repr() makes of dicts, lists and tuples

std::string json_text(const Json& value);       // bytes that are not UTF-8 are replaced
std::string python_literal(const Json& value);  // keys that are numbers lose their quotes, and go in numeric order

}  // namespace opfit

#pragma once

#include <nlohmann/json.hpp>

// Parsing and printing the structured values (JSON or Python literals) that frameworks put into a model's metadata.
namespace opfit {

using Json = nlohmann::json;

bool is_too_deep(const Json& value);  // copying or printing it could overflow the stack

// Both return null for text that does not parse, or is nested too deeply.
Json parse_json(std::string_view text);
Json parse_literal(std::string_view text);  // JSON, or what Python's repr() makes of dicts, lists and tuples

Json part_at(const Json& value, const std::string& pointer);  // such as "/a/0"; null where it leads nowhere

std::string json_text(const Json& value);       // bytes that are not UTF-8 are replaced
std::string python_literal(const Json& value);  // numeric keys are written unquoted, in numeric order

}  // namespace opfit

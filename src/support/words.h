#pragma once

#include <optional>

#include "support/text.h"

// Small helpers for what people type and read.
namespace opfit {

std::string lowercase(std::string_view text);  // ASCII letters only
std::string_view trimmed(std::string_view text);
std::string_view without_bom(std::string_view text);

// The trimmed parts. A separator inside (), [] or {} does not count. Empty text has no parts.
std::vector<std::string> split_list(std::string_view text, char separator = ',');

std::optional<int64_t> parse_integer(std::string_view text);  // the whole text, or nothing
std::optional<double> parse_number(std::string_view text);

std::string join_with(const std::vector<std::string>& words, std::string_view conjunction);  // "a, b or c"

std::string counted(int64_t count, std::string_view noun);      // "1 layer", "2 layers"
std::string shell_word(std::string_view text);                  // quoted where a shell needs it
std::string shell_line(const std::vector<std::string>& words);  // a command, with each word quoted so

}  // namespace opfit

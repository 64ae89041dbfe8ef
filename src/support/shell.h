#pragma once

#include <string>
#include <string_view>
#include <vector>

// Quoting for a given shell. For the user's own, words.h has shell_word() and shell_line().
namespace opfit {

enum class Shell { posix, cmd, powershell };

std::string shell_word(Shell shell, std::string_view text);
std::string shell_line(Shell shell, const std::vector<std::string>& words);

// Puts a word in double quotes so that a Windows program reads it back from its command line, with no shell between.
std::string windows_argument(std::string_view text);

}  // namespace opfit

#include "support/shell.h"

#include <algorithm>
#include <cctype>

#include "support/platform/system.h"
#include "support/words.h"

namespace opfit {
namespace {

bool is_plain(Shell shell, std::string_view text) {
  const std::string_view signs = shell == Shell::posix ? "_-./,:=+@%" : "_-./\\:=+";
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) || signs.find(letter) != std::string_view::npos;
  });
}

std::string for_posix(std::string_view text) {
  std::string result = "'";
  for (const char letter : text) result += letter == '\'' ? "'\\''" : std::string(1, letter);
  return result + "'";
}

// Backslashes are special only before a quote, where they are doubled. `spell` gives what stands for each letter.
std::string in_double_quotes(std::string_view text, std::string (*spell)(char)) {
  std::string result = "\"";
  size_t backslashes = 0;
  for (const char letter : text) {
    const std::string spelled = spell(letter);
    if (spelled.size() > 1) result.append(backslashes, '\\');
    result += spelled;
    backslashes = letter == '\\' ? backslashes + 1 : 0;
  }
  return result.append(backslashes, '\\') + '"';
}

// cmd knows no \", and expands %NAME% even between quotes. A line end cannot be quoted at all.
std::string for_cmd(std::string_view text) {
  return in_double_quotes(text, [](char letter) -> std::string {
    if (letter == '"') return R"("")";
    if (letter == '%') return R"("^%")";
    return {letter == '\n' || letter == '\r' ? ' ' : letter};
  });
}

// PowerShell takes typographic single quotes for quotes too.
std::string for_powershell(std::string_view text) {
  std::string result = "'";
  for (const char letter : text) {
    result += letter;
    for (const std::string_view quote : {"'", "\u2018", "\u2019", "\u201A", "\u201B"}) {
      if (result.ends_with(quote)) {
        result += quote;
        break;
      }
    }
  }
  return result + "'";
}

}  // namespace

std::string windows_argument(std::string_view text) {
  return in_double_quotes(text, [](char letter) { return letter == '"' ? R"(\")" : std::string(1, letter); });
}

std::string shell_word(Shell shell, std::string_view text) {
  if (is_plain(shell, text)) return std::string(text);
  return shell == Shell::posix ? for_posix(text) : shell == Shell::cmd ? for_cmd(text) : for_powershell(text);
}

std::string shell_line(Shell shell, const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  for (const std::string& word : words) quoted.push_back(shell_word(shell, word));
  const bool needs_call_operator = shell == Shell::powershell && !words.empty() && !is_plain(shell, words[0]);
  return (needs_call_operator ? "& " : "") + join(quoted, " ");
}

std::string shell_word(std::string_view text) { return shell_word(users_shell(), text); }

std::string shell_line(const std::vector<std::string>& words) { return shell_line(users_shell(), words); }

}  // namespace opfit

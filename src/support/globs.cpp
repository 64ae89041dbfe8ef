#include <optional>

#include "support/patterns.h"
#include "support/words.h"

namespace opfit {
namespace {

// Removes the first letter, with all of its bytes in UTF-8. Such letters compare as their code points do.
std::string_view take_letter(std::string_view& text) {
  size_t size = 1;
  while (size < text.size() && (text[size] & 0xC0) == 0x80) ++size;
  const std::string_view letter = text.substr(0, size);
  text.remove_prefix(size);
  return letter;
}

std::string_view take_escaped_letter(std::string_view& glob) {
  if (glob.size() > 1 && glob[0] == '\\') glob.remove_prefix(1);
  return take_letter(glob);
}

// Removes the set in brackets that starts the glob, and says whether it has the letter. Nothing if it never ends.
std::optional<bool> take_set(std::string_view& glob, std::string_view letter) {
  std::string_view rest = glob.substr(1);
  const bool is_negated = rest.starts_with('!') || rest.starts_with('^');
  rest.remove_prefix(is_negated ? 1 : 0);
  bool has_letter = false;
  for (bool is_first = true; !rest.empty(); is_first = false) {
    if (rest[0] == ']' && !is_first) {
      glob = rest.substr(1);
      return has_letter != is_negated;
    }
    const std::string_view low = take_escaped_letter(rest);
    const bool is_range = rest.size() > 1 && rest[0] == '-' && rest[1] != ']';
    rest.remove_prefix(is_range ? 1 : 0);
    const std::string_view high = is_range ? take_escaped_letter(rest) : low;
    has_letter = has_letter || (low <= letter && letter <= high);
  }
  return std::nullopt;
}

// Removes what stands for one letter from the glob, and says whether it matches this one.
bool take_match(std::string_view& glob, std::string_view letter) {
  const char first = glob[0];
  if (const std::optional<bool> is_in_set = first == '[' ? take_set(glob, letter) : std::nullopt) return *is_in_set;
  return take_escaped_letter(glob) == letter || first == '?';
}

}  // namespace

bool matches_glob(std::string_view glob, std::string_view text) {
  // After a mismatch, the last star takes one more letter. Earlier stars never need to.
  std::optional<std::string_view> glob_after_star;
  std::string_view text_after_star;
  while (!text.empty()) {
    if (glob.starts_with('*')) {
      glob.remove_prefix(1);
      glob_after_star = glob;
      text_after_star = text;
    } else if (glob.empty() || !take_match(glob, take_letter(text))) {
      if (!glob_after_star) return false;
      take_letter(text_after_star);
      glob = *glob_after_star;
      text = text_after_star;
    }
  }
  return glob.find_first_not_of('*') == std::string_view::npos;
}

bool matches_glob_ignoring_case(std::string_view glob, std::string_view text) {
  return matches_glob(lowercase(glob), lowercase(text));
}

}  // namespace opfit

#include "data/prose.h"

#include <algorithm>
#include <bit>
#include <cctype>

#include "data/folder.h"
#include "data/numbers.h"
#include "support/error.h"
#include "support/words.h"

namespace opfit {
namespace {

namespace fs = std::filesystem;

bool is_marked_as_utf16(std::string_view text) { return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"); }

bool reads_as_numbers(const Path& file) try { return static_cast<bool>(read_numbers(file)); } catch (const BadInput&) {
  return false;
}

// A file of numbers may have a title, but unless it is short, few of its characters are letters.
bool has_words(const Path& file) {
  constexpr size_t kSample = 1 << 16;
  constexpr size_t kShort = 256;
  const Content content = content_of(file);
  if ((content != Content::text && content != Content::other) || !fs::is_regular_file(file)) return false;
  const MappedFile mapped(file);
  const std::string_view text = without_bom(mapped.text()).substr(0, kSample);
  if (content == Content::other && text.find('\0') != std::string_view::npos) return false;
  if (text.size() < kShort && reads_as_numbers(file)) return false;
  const auto letters = std::ranges::count_if(text, [](unsigned char c) { return std::isalpha(c) || c >= 0x80; });
  return letters > 2 * std::ranges::count_if(text, [](unsigned char c) { return std::isdigit(c); });
}

// Where the first byte lies that no UTF-8 text can have there.
std::optional<size_t> first_bad_byte(std::string_view text) {
  for (size_t i = 0; i < text.size();) {
    const auto lead = static_cast<unsigned char>(text[i]);
    const int length = std::countl_one(lead);
    if (lead == 0 || length == 1 || length > 4) return i;
    for (int k = 1; k < length; ++k) {
      if (i + k >= text.size() || std::countl_one(static_cast<unsigned char>(text[i + k])) != 1) return i;
    }
    i += std::max(length, 1);
  }
  return std::nullopt;
}

std::string text_of(const Path& file) {
  const MappedFile mapped(file);
  const std::string_view text = without_bom(mapped.text());
  if (is_marked_as_utf16(text)) bad_input("{} is UTF-16; save it as UTF-8", file.string());
  if (const std::optional<size_t> bad = first_bad_byte(text)) {
    bad_input("{}, line {}: this is not UTF-8 text; save it as UTF-8", file.string(),
              std::ranges::count(text.substr(0, *bad), '\n') + 1);
  }
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") plain += text[i] == '\r' ? '\n' : text[i];
  }
  return std::string(trimmed(plain));
}

std::vector<Path> files_of(const Path& source) {
  return fs::is_directory(source) ? text_files_in(source) : std::vector{source};
}

}  // namespace

bool is_prose(const Path& source) {
  std::error_code ignored;
  return fs::exists(source, ignored) && std::ranges::any_of(files_of(source), has_words);
}

std::vector<std::string> read_prose(const Path& source) {
  std::vector<std::string> texts;
  for (const Path& file : files_of(source)) texts.push_back(text_of(file));
  return texts;
}

}  // namespace opfit

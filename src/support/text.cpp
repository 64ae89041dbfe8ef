#include "support/text.h"

#include "support/error.h"

namespace opfit {

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) text += separator;
    text += parts[i];
  }
  return text;
}

std::string to_string(const Ints& values) {
  std::vector<std::string> parts;
  for (const int64_t value : values) parts.push_back(std::to_string(value));
  return "[" + join(parts, ",") + "]";
}

void throw_bad_input(fmt::string_view text, fmt::format_args arguments) {
  throw BadInput(fmt::vformat(text, arguments));
}

void throw_refusal(fmt::string_view text, fmt::format_args arguments) { throw Refusal(fmt::vformat(text, arguments)); }

}  // namespace opfit

#include "api/arguments.h"

#include "support/words.h"

namespace opfit {

Assignment parse_assignment(std::string_view text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string_view::npos) return {"", std::string(trimmed(text))};
  return {std::string(text.substr(0, equals)), std::string(trimmed(text.substr(equals + 1)))};
}

Ints parse_sizes(std::string_view text) {
  std::string list(trimmed(text));
  const bool is_enclosed =
      (list.starts_with('[') && list.ends_with(']')) || (list.starts_with('(') && list.ends_with(')'));
  if (is_enclosed) list = list.substr(1, list.size() - 2);
  const bool has_commas = list.find(',') != std::string::npos;
  const char separator = has_commas ? ',' : list.find('x') != std::string::npos ? 'x' : ' ';
  Strings words = split_list(list, separator);
  if (words.size() == 2 && words[1].empty()) words.pop_back();  // (5,)
  Ints sizes;
  for (const std::string& word : words) {
    const std::optional<int64_t> size = word == "?" || word == "None" ? -1 : parse_integer(word);
    if (!size || *size < -1 || *size > INT32_MAX) {
      bad_input("\"{}\" is not a shape such as 1,3,224,224: \"{}\" is neither a size nor ?", text, word);
    }
    sizes.push_back(*size);
  }
  return sizes;
}

std::vector<FixedShape> parse_shapes(const Strings& texts) {
  std::vector<FixedShape> shapes;
  for (const std::string& text : texts) {
    const auto [name, sizes] = parse_assignment(text);
    shapes.push_back({name, parse_sizes(sizes)});
  }
  return shapes;
}

}  // namespace opfit

#include "api/layout.h"

#include <algorithm>

#include "api/arguments.h"
#include "support/words.h"

namespace opfit {

std::string parse_layout(std::string_view text, int rank) {
  std::string letters;
  if (text.starts_with('[') && text.ends_with(']')) {
    for (const std::string& word : split_list(lowercase(text.substr(1, text.size() - 2)))) {
      letters += word == "batch" ? "n" : word == "..." ? word : word.substr(0, 1);
    }
  } else {
    letters = lowercase(text);
  }
  if (const size_t gap = letters.find("..."); gap != std::string::npos) {
    letters.replace(gap, 3, std::max<int64_t>(0, rank + 3 - std::ssize(letters)), '?');
  }
  if (std::ssize(letters) != rank) bad_input("the layout {} does not suit a tensor of rank {}", text, rank);
  for (const char letter : letters) {
    const bool is_valid = letter >= 'a' && letter <= 'z' && std::count(letters.begin(), letters.end(), letter) == 1;
    if (letter != '?' && !is_valid)
      bad_input("\"{}\" is not a layout such as nchw: each axis needs its own letter", text);
  }
  return letters;
}

Perm layout_change(const std::string& from, const std::string& to) {
  if (!std::is_permutation(from.begin(), from.end(), to.begin(), to.end())) {
    bad_input("the layouts {} and {} do not name the same axes", from, to);
  }
  std::string unused = from;
  Ints axes;
  for (const char letter : to) {
    axes.push_back(static_cast<int64_t>(unused.find(letter)));
    unused[axes.back()] = ' ';
  }
  return Perm(axes);
}

std::pair<std::string, std::string> layouts_of(const Conversion& conversion, const std::string& port) {
  for (const std::string& text : conversion.options.edit.layouts) {
    auto [name, value] = parse_assignment(text);
    if (name.empty()) name = conversion.model.graph.inputs()[input_named(conversion, name)].name;
    if (name != port) continue;
    const size_t arrow = value.find("->");
    return {value.substr(0, arrow), arrow == std::string::npos ? "" : value.substr(arrow + 2)};
  }
  return {};
}

std::optional<int> axis_of(const Conversion& conversion, const std::string& port, int rank, char letter,
                           std::optional<int> fallback) {
  const std::string layout = layouts_of(conversion, port).first;
  if (layout.empty()) return fallback;
  const size_t axis = parse_layout(layout, rank).find(letter);
  return axis == std::string::npos ? std::nullopt : std::optional(static_cast<int>(axis));
}

}  // namespace opfit

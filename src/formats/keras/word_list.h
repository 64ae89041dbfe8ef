#pragma once

#include <algorithm>
#include <string_view>

namespace opfit::keras {

// Whether `word` is in a list whose words are separated by spaces.
inline bool is_one_of(std::string_view word, std::string_view list) {
  for (size_t start = 0; start < list.size();) {
    const size_t end = std::min(list.find(' ', start), list.size());
    if (list.substr(start, end - start) == word) return true;
    start = end + 1;
  }
  return false;
}

}  // namespace opfit::keras

#pragma once

#include <iterator>

#include "support/error.h"

namespace opfit {

// list[index], where a file decides the index or the list's length. Throws a Refusal if there is no such entry. Where
// only a bug of ours could miss, use at() instead. `what` names the list, as in "its strides".
template <class List, class Index>
decltype(auto) checked_at(List&& list, Index index, std::string_view what) {
  const auto position = static_cast<int64_t>(index);
  require(position >= 0 && position < std::ssize(list), "there is no entry {} in {}, whose length is {}", position,
          what, std::size(list));
  return list[position];
}

}  // namespace opfit

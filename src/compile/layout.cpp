#include "compile/layout.h"

#include <algorithm>

#include "support/error.h"

namespace opfit {

std::string Layout::axes(int rank) const {
  std::string all = letters;
  if (const size_t gap = all.find("..."); gap != std::string::npos) {
    all.replace(gap, 3, std::max<int64_t>(0, rank + 3 - std::ssize(all)), '?');
  }
  if (std::ssize(all) != rank) bad_input("the layout {} does not suit a tensor of rank {}", name, rank);
  for (const char letter : all) {
    const bool is_valid = letter >= 'a' && letter <= 'z' && std::ranges::count(all, letter) == 1;
    if (letter != '?' && !is_valid)
      bad_input("\"{}\" is not a layout such as nchw: each axis needs its own letter", name);
  }
  return all;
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

}  // namespace opfit

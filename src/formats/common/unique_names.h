#pragma once

#include <string>

#include "support/flat_map.h"

namespace opfit {

class UniqueNames {
 public:
  // Reserves a name. Returns false if it is empty or already taken.
  bool claim(const std::string& name) { return !name.empty() && taken_.insert(name); }

  // Reserves and returns `wanted` if it is free, and otherwise `wanted` with a number appended.
  std::string like(const std::string& wanted) {
    std::string name = wanted;
    while (!claim(name)) name = wanted + "_" + std::to_string(++repeats_[wanted]);
    return name;
  }

 private:
  FlatSet<std::string> taken_;
  FlatMap<std::string, int> repeats_;
};

}  // namespace opfit

#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

namespace opfit {

class UniqueNames {
 public:
  // False for a name that is empty or taken.
  bool claim(const std::string& name) { return !name.empty() && taken_.insert(name).second; }

  // The name itself if it is free, and otherwise with a number after it.
  std::string like(const std::string& wanted) {
    std::string name = wanted;
    while (!claim(name)) name = wanted + "_" + std::to_string(++repeats_[wanted]);
    return name;
  }

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> repeats_;
};

}  // namespace opfit

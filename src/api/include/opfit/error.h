#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace opfit {

// A layer of the user's file that stands in the way, by the file's own names.
struct LayerProblem {
  int index = -1;  // among the nodes of the file's main graph
  std::string node;
  std::string op;
  std::string signature;  // "int8[1,3,8,8] -> int8[1,3,4,8]"; may be empty
  std::string reason;
  std::vector<std::string> tried;
  std::string fix;
};

// All that the functions of this library throw.
class Error : public std::runtime_error {
 public:
  enum class Cause {
    refused = 1,    // the input is sound, but the answer is no
    bad_input = 2,  // bad usage or an unreadable file
  };

  Error(Cause why, const std::string& message, std::vector<LayerProblem> blocked = {})
      : std::runtime_error(message), cause(why), layers(std::move(blocked)) {}

  Cause cause;
  std::vector<LayerProblem> layers;
};

}  // namespace opfit

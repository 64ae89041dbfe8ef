#pragma once

#include <deque>

#include "cli/command.h"
#include "opfit/convert.h"

namespace opfit::cli {

constexpr const char* kTruthValues = "true|false|t|f|yes|no|y|n|on|off|1|0";

// For a command that stands in for another tool: opfit's own flags, and those of the tool that it ignores or refuses.
class OtherFlags {
 public:
  FlagGroup own();

  // These only change what the tool prints, or how it works inside.
  void ignore(FlagGroup& group, std::initializer_list<const char*> switches);
  void ignore_with_value(FlagGroup& group, const char* name);
  void refuse(FlagGroup& group, std::initializer_list<const char*> names, const char* reason, bool is_switch = false);

  // Converts as `translation` says, unless a refused flag was given. Returns the exit status.
  int run(const std::function<ConvertOptions()>& translation, bool json) const;

 private:
  struct Refused {
    std::string name;
    std::string reason;
    std::string value;
  };

  bool no_verify_ = false;
  bool force_ = false;
  std::deque<std::string> ignored_;
  std::deque<Refused> refused_;
};

}  // namespace opfit::cli

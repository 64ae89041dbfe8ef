#pragma once

#include "opfit/common.h"

namespace opfit {

struct TargetLimit {
  std::string ops;  // "CONV_2D, DEPTHWISE_CONV_2D"; empty for every op
  std::string text;
  std::string effect;  // these three as in Obstacle
  std::string grade;
  std::string source;
  std::string note;
};

struct TargetInfo {
  std::string name;
  std::string description;
  std::string format;
  std::string fallback;  // "none", "cpu" or "one-segment"
  std::string source;
  bool needs_quantization = false;
  bool takes_other_ops = false;
  std::vector<std::string> ops;
  std::vector<TargetLimit> limits;
};

std::vector<TargetInfo> built_in_targets();
TargetInfo describe_target(const std::string& name_or_path);

}  // namespace opfit

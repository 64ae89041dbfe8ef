#pragma once

#include "opfit/targets.h"
#include "report/common.h"

namespace opfit {

std::string to_text(const std::vector<TargetInfo>& targets);
std::string to_text(const TargetInfo& target);
Json to_json(const std::vector<TargetInfo>& targets);
Json to_json(const TargetInfo& target);

}  // namespace opfit

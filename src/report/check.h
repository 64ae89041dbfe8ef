#pragma once

#include "opfit/check.h"
#include "report/common.h"

namespace opfit {

std::string to_text(const CheckResult& result);
Json to_json(const CheckResult& result);

}  // namespace opfit

#pragma once

#include "opfit/convert.h"
#include "report/common.h"

namespace opfit {

std::string to_text(const ConvertResult& result);
Json to_json(const ConvertResult& result);

}  // namespace opfit
